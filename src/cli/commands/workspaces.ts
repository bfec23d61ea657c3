import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import type { Collected } from "../../api/views.ts";
import { Mode, Strategy } from "../../machines/workspace/storage.ts";
import { argument, choice, many, optional, text, toggle } from "../flags.ts";
import { handler } from "../invocation.ts";
import { pointedReason } from "../render.ts";
import { checkedRepository } from "../repository.ts";
import { withProgress } from "../terminal.ts";
import { sourceFlags } from "./run-flags.ts";

export const inspect = Command.make(
  "inspect",
  {
    path: argument("path", "The top directory of any git worktree"),
    disposable: many("disposable", "GLOB", "Ignored paths that may be lost, besides the defaults"),
  },
  handler(async ({ path, disposable }, cli) => {
    const { inspectWorktree } = await import("../../providers/git/inspect-worktree.ts");
    const verdict = await withProgress(`Inspecting ${path}`, inspectWorktree(path, { disposable }));
    await cli.print(
      verdict,
      verdict.safeToRemove ? `Safe to remove: nothing exists only in ${path}` : `Not safe to remove: ${path}`,
      ...verdict.reasons.map(({ detail }) => `  ${detail}`),
    );
  }),
).pipe(
  Command.withDescription("Say what removing a git worktree would lose. Needs no supervisor, and removes nothing"),
);

const reclaimed = (bytes: number | null) =>
  bytes === null
    ? "Its provider could not reclaim anything."
    : `Reclaimed ${(bytes / 1e6).toFixed(1)} MB that can be made again.`;

function renderCollected({ dryRun, workspaces, orphans, skipped }: Collected): string[] {
  const verb = (decision: string) => (dryRun ? `would ${decision}` : decision);
  const lines = [
    ...workspaces.flatMap(({ id, path, decision, reason, reclaimedBytes }) => [
      `${verb(decision)} workspace ${id}${path === null ? "" : ` at ${path}`}`,
      `  ${reason}`,
      ...(reclaimedBytes === undefined ? [] : [`  ${reclaimed(reclaimedBytes)}`]),
    ]),
    ...orphans.flatMap(({ driver, ref, decision, reason }) => [`${verb(decision)} ${driver} ${ref}`, `  ${reason}`]),
    ...skipped.map((why) => `skipped: ${why}`),
  ];
  return lines.length === 0 ? ["There is nothing to collect."] : lines;
}

export const gc = Command.make(
  "gc",
  {
    dryRun: toggle("dry-run", "Give the same decisions, and remove nothing"),
    reclaim: toggle(
      "reclaim",
      "Also delete what can be made again, such as node_modules, from checkouts that are kept",
    ),
  },
  handler(async (input, cli) => {
    const collected = await withProgress("Inspecting workspaces and sandboxes", cli.client.post("gc", input));
    await cli.print(collected, ...renderCollected(collected).map((line) => pointedReason(cli, line)));
  }),
).pipe(Command.withDescription("Remove now what is safe to remove, and say why the rest is kept"));

const sourceId = argument("id", "The source's id");

const settings = {
  sourceId,
  ...sourceFlags,
  provider: optional(text("provider", "NAME", "Who makes its checkouts (default: git)")),
  mode: choice("mode", Mode.literals, "Whether tasks share a checkout"),
  strategy: choice("strategy", Strategy.literals, "The repository's own checkout, or a worktree"),
  acceptPushed: optional(
    Flag.withDescription(Flag.Boolean("accept-pushed"), "Also remove a checkout that is pushed but not merged"),
  ),
  description: optional(text("description", "TEXT", "A note for people")),
};

const change = (name: "define" | "edit") =>
  Command.make(
    name,
    settings,
    handler(async ({ repo, base: baseRef, ...rest }, cli) => {
      const { client } = cli;
      const old = await (name === "edit"
        ? client.explain("source", rest.sourceId)
        : client.find("source", rest.sourceId));
      const isGit = (rest.provider ?? old?.provider ?? "git") === "git";
      const place = repo ?? (baseRef === undefined ? undefined : old?.repository);
      const repository =
        place !== undefined && isGit ? await checkedRepository(cli, { repository: place, baseRef }) : repo;
      const answer = await client.post("sources/define", { ...rest, repository, baseRef });
      await cli.print(answer, `Source ${answer.sourceId} is ${answer.changed ? "saved" : "unchanged"}.`);
    }),
  );

const remove = Command.make(
  "delete",
  { sourceId },
  handler(async (input, cli) => {
    await cli.client.post("sources/delete", input);
    await cli.print({ ...input, deleted: true }, `Source ${input.sourceId} is deleted.`);
  }),
);

export const source = Command.make("source").pipe(
  Command.withDescription("Define, edit or delete a repository's settings"),
  Command.withSubcommands([
    Command.withDescription(change("define"), "Make a source from --repo, or change one"),
    Command.withDescription(change("edit"), "Change a source. What is left out keeps its value"),
    Command.withDescription(remove, "Delete a source that has no checkouts left"),
  ]),
);
