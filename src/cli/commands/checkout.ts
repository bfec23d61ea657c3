import { existsSync } from "node:fs";
import * as Argument from "effect/cli/Argument";
import * as Command from "effect/cli/Command";
import * as Option from "effect/Option";
import { fetchExport } from "../../providers/git/export/fetch.ts";
import { quote } from "../../shell.ts";
import { failure } from "../failure.ts";
import { argument, optional, text } from "../flags.ts";
import { handler } from "../invocation.ts";
import { note, withProgress, write } from "../terminal.ts";
import { inertLines } from "../text.ts";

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

export const fetchCheckout = Command.make(
  "fetch",
  {
    taskId,
    directory: Argument.map(
      Argument.optional(argument("directory", "A new or empty one (default: named after the task)")),
      Option.getOrUndefined,
    ),
    repo: optional(
      text("repo", "PATH_OR_URL", "Where to get its base from, if this machine cannot reach the source's"),
    ),
  },
  handler(async ({ taskId, directory = taskId.replaceAll(/[^\p{L}\p{N}_-]+/gu, "-"), repo }, cli) => {
    const first = await cli.client.get("tasks/export", { taskId });
    const { saved } = first;
    async function* read() {
      for (
        let page = first;
        ;
        page = await cli.client.get("tasks/export", { taskId, offset: page.nextOffset, digest: saved.digest })
      ) {
        yield Buffer.from(page.data, "base64");
        if (page.data === "" || page.nextOffset >= saved.bytes) return;
      }
    }
    const signal = new AbortController().signal;
    const fetching = fetchExport({ saved, read, repository: repo ?? first.repository, directory, signal });
    const fetched = await withProgress(`Fetching ${taskId}`, fetching);
    if (!cli.json) for (const line of fetched.notes) note(line);
    await cli.print({ taskId, ...fetched }, fetched.path);
  }),
).pipe(Command.withDescription("Make a checkout here from the export of a task that works in remote sandboxes"));
