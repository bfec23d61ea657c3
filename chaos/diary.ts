import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { textOf } from "./jobs.ts";
import type { Ledger } from "./ledger.ts";

export interface Entry {
  readonly task: string;
  readonly what: "begin" | "commit" | "file" | "end";
  readonly name: string;
}

/** The agents' own account of what they did, kept outside their sandboxes, and the remote that must end up with all of it. */
export class Diary {
  readonly path: string;
  readonly origin: string;

  constructor(directory: string) {
    this.path = join(directory, "diary");
    this.origin = join(directory, "origin.git");
    writeFileSync(this.path, "");
    const start = `git init -q --template= --bare -b main "$0"; cd "$0"
      git branch main $(git -c user.name=a -c user.email=a@example.com commit-tree -m Start $(git mktree </dev/null))`;
    execFileSync("sh", ["-ec", start, this.origin]);
  }

  entries(): Entry[] {
    const lines = readFileSync(this.path, "utf8").split("\n").slice(0, -1);
    return lines.map((line) => line.split(" ")).map(([task, what, name]) => ({ task, what, name }) as Entry);
  }

  says(task: string, what: Entry["what"], name: string): boolean {
    return this.entries().some((entry) => entry.task === task && entry.what === what && entry.name === name);
  }

  /** Whether the task's branch on the remote has that file, as its agent wrote it. */
  hasFile(task: string, name: string): boolean {
    return this.#ask("show", `moorline/${task}:${name}`).stdout === `${textOf(task, name)}\n`;
  }

  /** Nothing ran twice, or beside another run of its task, or past the limit, and all that was made has been delivered. */
  judge(ledger: Ledger, runningMax: number): { commits: number; files: number; mostAtOnce: number } {
    const [begun, atWork] = [new Set<string>(), new Set<string>()];
    const made = { commits: 0, files: 0, mostAtOnce: 0 };
    for (const { task, what, name } of this.entries()) {
      if (what === "begin") {
        if (begun.has(`${task} ${name}`)) ledger.accuse("phantom", `step ${name} of ${task} ran twice`);
        if (atWork.has(task)) ledger.accuse("doubly owned", `${task} had two agents at work`);
        begun.add(`${task} ${name}`);
        made.mostAtOnce = Math.max(made.mostAtOnce, atWork.add(task).size);
      } else if (what === "end") atWork.delete(task);
      else {
        made[`${what}s`]++;
        const isDelivered =
          what === "file"
            ? this.hasFile(task, name)
            : this.#ask("merge-base", "--is-ancestor", name, `moorline/${task}`).status === 0;
        if (!isDelivered) ledger.accuse("lost", `the ${what} ${name} of ${task} never reached the remote`);
      }
    }
    for (const task of atWork) ledger.accuse("lost", `an agent of ${task} was cut short`);
    if (made.mostAtOnce > runningMax) ledger.accuse("over the limit", `${made.mostAtOnce} agents at once`);
    return made;
  }

  #ask(...question: string[]) {
    return spawnSync("git", ["--git-dir", this.origin, ...question], { encoding: "utf8" });
  }
}
