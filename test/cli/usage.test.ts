import { readdirSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { inert, inertJson, inertLines, span } from "../../src/cli/text.ts";
import { makeProject, write } from "../support/git.ts";
import { expectRefusal, Shell } from "./program.ts";

const shell = new Shell();
afterAll(() => shell.close());

test.concurrent.for([
  ["stauts", 2, /did you mean status/],
  ["run --task t --after destory -- true", 2, /--after.*one of keep_running/],
  ["run --task t --deadline 5 -- true", 2, /--deadline: "5" is not a duration/],
  ["run --task t ls -la", 2, /after --/],
  ["run --task t --acp -- agent", 2, /--acp needs --prompt/],
  ["status --url http://127.0.0.1:1", 2, /MOORLINE_TOKEN/],
  ["serve --database-url localhost/db", 2, /--database-url: must be a URL/],
  ["run --task t --repo nowhere -- true", 1, /no git repository at "nowhere"/],
  ["inspect bin", 1, /not a git worktree/],
  ["status --data-dir 'a b'", 1, /no supervisor is running.*moorline serve --data-dir '.*a b'/],
] as const)("moorline %s gives one line, and makes nothing", async ([words, code, said]) => {
  expectRefusal(await shell.run(`moorline ${words}`), code, said);
  expect(readdirSync(shell.cwd)).toEqual(["bin"]);
});

test("inspect needs no supervisor, and exits 0 for either answer", async () => {
  const { repository } = makeProject();
  await shell.text(`git -C ${repository} worktree add -q ../tree`);
  write(`${repository}/../tree`, { ".env": "KEY=1" });
  expect(await shell.json(`inspect ${repository}/../tree`)).toEqual({
    safeToRemove: false,
    reasons: [{ code: expect.any(String), detail: expect.stringContaining(".env") }],
  });
  expect(await shell.text(`moorline inspect ${repository}/../tree --disposable .env`)).toMatch(/^Safe to remove/);
});

test("escapes show as text, and JSON keeps their value", () => {
  const hostile = "a\x1b[2J\x9b\u202e\r\n\tb\r";
  expect(inert(hostile)).toBe("a\\x1b[2J\\x9b\\u202e\\x0d\\n\\x09b\\x0d");
  expect(inertLines(hostile)).toBe("a\\x1b[2J\\x9b\\u202e\n\tb\\x0d");
  expect(inertJson(hostile)).toMatch(/^[ -~]+$/);
  expect(JSON.parse(inertJson(hostile))).toBe(hostile);
});

test("a span has its two largest units", () => {
  expect([-5, 59_600, 3_725_000, 86_405_000].map(span)).toEqual(["0s", "1m", "1h 2m", "1d"]);
});
