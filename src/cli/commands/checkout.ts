import { existsSync } from "node:fs";
import * as Command from "effect/cli/Command";
import { failure } from "../failure.ts";
import { argument } from "../flags.ts";
import { handler } from "../invocation.ts";
import { note, withProgress, write } from "../terminal.ts";
import { inertLines, quote } from "../text.ts";

const taskId = argument("task", "The task, under your own id");

export const path = Command.make(
  "path",
  { taskId },
  handler(async (input, cli) => {
    const found = await cli.client.get("tasks/path", input);
    if (cli.url === undefined && !existsSync(found.path)) {
      throw failure(`nothing is at ${found.path}; bring it back with: ${cli.command(`reopen ${found.workspaceId}`)}`);
    }
    await cli.print(found, found.path);
    if (!cli.isLocal && !cli.json)
      note(`That path is on ${found.host ?? "the supervisor's machine"}, not on this one.`);
  }),
).pipe(
  Command.withDescription("Print where a task's checkout is"),
  Command.withExamples([{ command: 'cd "$(moorline path fix-login)"' }]),
);

/** A person is spared the encoded bytes of a binary file, and whatever would drive the terminal. */
function forReading(patch: string): string {
  return inertLines(
    patch.replaceAll(/(?<=\n)GIT binary patch\n(?:(?:literal|delta) \d+\n(?:.+\n)*\n)+/g, "Binary files differ\n"),
  );
}

export const diff = Command.make(
  "diff",
  { taskId },
  handler(async (input, cli) => {
    const found = await withProgress(`Comparing ${input.taskId}`, cli.client.get("tasks/diff", input));
    if (cli.json) return cli.print(found);
    // What goes to a file or a pipe must apply, so it is exact.
    await write(process.stdout.isTTY ? forReading(found.patch) : found.patch);
    if (found.truncated)
      note(`This is not the whole change. For the rest, look in: ${cli.command(`path ${quote(input.taskId)}`)}`);
    else if (found.patch === "") note(`Nothing differs from ${found.base.slice(0, 12)}.`);
  }),
).pipe(
  Command.withDescription("Print a task's whole change against its base, committed or not, as a patch"),
  Command.withExamples([{ command: "moorline diff fix-login | git apply" }]),
);
