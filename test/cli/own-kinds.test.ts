import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { plural } from "../../src/api/plural.ts";
import { freshDatabase } from "../support/database.ts";
import { eventually, expectRefusal, Shell } from "./program.ts";

const shell = new Shell();
afterAll(() => shell.close());

beforeAll(async () => {
  const config = `
    import { defineConfig } from "moorline";
    import { preview } from ${JSON.stringify(new URL("../support/preview.ts", import.meta.url).href)};
    export default defineConfig({ kinds: [preview] });`;
  writeFileSync(join(shell.cwd, "kinds.ts"), config);
  await shell.serve(`--config kinds.ts --database-url '${await freshDatabase()}'`);
  await shell.text("moorline run --task t -- true");
});

const when = (id: string, status: string) =>
  eventually(async () => expect(await shell.json(`explain preview ${id}`)).toMatchObject({ status }));

test("an own entity is created, sent an event, explained and listed", async () => {
  const created = await shell.text(`moorline create preview p --input '{"task": "t", "branch": "main"}'`);
  expect(created).toMatch(/^Created preview p, which is deploying now. See: moorline explain preview p/);
  await when("p", "live");
  await shell.text(`moorline send preview p redeploy --data '{"branch": "next", "note": "a\\u009b2J"}'`);
  await when("p", "live");
  const explained = await shell.text("moorline explain Previews p");
  expect(explained).toContain("Its context:\n  {\n");
  expect(explained).toMatch(/^ {4}"note": "a\\x9b2J",?$/m);
  expect(await shell.text("moorline list previews")).toMatch(/^p +live/m);
  expect(await shell.text("moorline kinds")).toMatch(/^preview +deploying, live, broken, closed$/m);
});

test("the fix that status gives for a stuck one works, and it can be discarded", async () => {
  await shell.text(`moorline create preview q --input '{"task": "t", "branch": "broken"}'`);
  await when("q", "broken");
  await shell.text(/^ +fix +(.*)$/m.exec(await shell.text("moorline status"))![1]!);
  await when("q", "live");
  expect(await shell.json("discard preview q")).toMatchObject({ status: "closed" });
});

test.for([
  ["list prevews", 2, /"prevews" is not a kind; give one of task, run, .*, preview;/],
  ["explain preview nothing", 1, /there is no preview nothing; see moorline list previews/],
  ["create run r", 2, /run is built in/],
  ["create preview r --input {task}", 2, /--input: must be JSON/],
  ["send preview p redeploy --data []", 2, /--data: must be a JSON object/],
  [`send preview p redeploy --data '{"type": "discard"}'`, 2, /--data: .* without a type/],
] as const)("moorline %s is refused in one line", async ([words, code, said]) => {
  expectRefusal(await shell.run(`moorline ${words}`), code, said);
});

test("a kind's plural follows its ending", () => {
  expect(["run", "policy", "deploy", "patch", "alias"].map(plural).join(" ")).toBe(
    "runs policies deploys patches aliases",
  );
});
