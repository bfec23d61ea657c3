import type { Stakes } from "../kinds/core/stakes.ts";
import { cliLimits } from "../limits.ts";
import { quote } from "../shell.ts";
import type { Invocation } from "./invocation.ts";
import { table, wrap } from "./text.ts";

function section(heading: string, rows: readonly string[][], more: number): string[] {
  if (rows.length === 0) return [];
  return ["", `${heading} (${rows.length + more}):`, ...table(rows, "  "), ...(more > 0 ? [`  and ${more} more`] : [])];
}

export function renderStakes(cli: Invocation, stakes: Stakes): string[] {
  const { kind, id, loss, taskId, title, path, host, heldBy, files, commits, notes, unseen, seen } = stakes;
  if (loss === null) return [`There is nothing to discard of ${kind} ${id}.`];
  const facts = Object.entries({ task: taskId, what: title, path, host, "held by": heldBy.join(", ") });
  const sentences = [...(unseen === null ? [] : [`It could not be looked at now: ${unseen}.`]), ...notes];
  return [
    `${kind} ${id}`,
    ...table(
      facts.flatMap(([name, value]) => (value ? [[name, value]] : [])),
      "  ",
    ),
    "",
    ...wrap(loss, cliLimits.columns),
    ...section(
      "Files that exist nowhere else",
      files.map((file) => [file.why, file.path]),
      stakes.moreFiles,
    ),
    ...section(
      "Commits that are neither pushed nor merged",
      commits.map(({ hash, subject }) => [hash.slice(0, 12), subject ?? ""]),
      stakes.moreCommits,
    ),
    ...sentences.flatMap((sentence) => ["", ...wrap(sentence, cliLimits.columns)]),
    "",
    `To discard just this: ${cli.command(`discard --seen ${seen} ${kind} ${id.startsWith("-") ? "-- " : ""}${quote(id)}`)}`,
  ];
}
