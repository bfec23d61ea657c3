import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { Diary } from "../../chaos/diary.ts";
import { script } from "../../chaos/jobs.ts";
import { Ledger } from "../../chaos/ledger.ts";
import { sh } from "../support/git.ts";

test.for([
  { what: "nothing", harm: "true", lost: [] },
  { what: "an emptied file", harm: ": > untracked-0", lost: [/the file untracked-0/] },
  { what: "a deleted file", harm: "rm untracked-0", lost: [/the file untracked-0/] },
  { what: "a rewritten commit", harm: "git commit -q --amend -m Other", lost: [/the commit/] },
])("the agents' diary finds $what missing from the remote", ({ harm, lost }) => {
  const directory = mkdtempSync(join(tmpdir(), "moorline-diary-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const diary = new Diary(directory);
  const lines = [
    // The agent's pauses are there to give faults time to strike.
    "sleep() { :; }",
    `DIARY='${diary.path}'`,
    "git clone -q origin.git work; cd work",
    script("t", "0", false),
    harm,
    "git add --all; git commit -q --allow-empty -m Rest; git push -q origin HEAD:refs/heads/moorline/t",
  ];
  sh(directory, lines.join("\n"));

  const ledger = new Ledger();
  expect(diary.judge(ledger, 1)).toEqual({ commits: 1, files: 1, mostAtOnce: 1 });
  expect(ledger.violations).toEqual(lost.map((detail) => ({ kind: "lost", detail: expect.stringMatching(detail) })));
});
