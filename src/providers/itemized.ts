import * as Schema from "effect/Schema";
import { limits } from "../limits.ts";
import { Line, text } from "../machines/core/text.ts";
import type { Risk } from "../machines/workspace/storage.ts";

/** The risks that are about a path of the checkout, each in a word or two. */
export const fileRisks = {
  dirty: "changed",
  hidden_edit: "changed, unseen by git status",
  untracked: "untracked",
  ignored_file: "ignored",
  nested_repository: "another repository",
} as const;
type FileRisk = keyof typeof fileRisks;

const Count = Schema.Int.check(Schema.isGreaterThanOrEqualTo(0));

/** What an inspection adds for a person who is about to discard. It is shown, and never stored. */
export const Itemized = Schema.Struct({
  files: Schema.Array(Schema.Struct({ code: Schema.Literals(Object.keys(fileRisks) as FileRisk[]), path: Line })),
  moreFiles: Count,
  /** Those that are neither pushed nor merged, the newest first. */
  commits: Schema.Array(Schema.Struct({ hash: Line, subject: Schema.NullOr(text(0, limits.lineCharsMax)) })),
  moreCommits: Count,
  /** Those up to HEAD outlast a discard, and come back if the workspace is reopened. */
  keepsHead: Schema.optionalKey(Schema.Boolean),
});
export type Itemized = typeof Itemized.Type;

export function isOfFile(risk: Risk): risk is Risk & { code: FileRisk; subject: string } {
  return risk.subject !== null && risk.code in fileRisks;
}

export function isOfCommit(risk: Risk): risk is Risk & { subject: string } {
  return risk.subject !== null && (risk.code === "unpushed_commit" || risk.code === "detached_commit");
}

/** The files and commits that some risks name. */
export function itemsAmong(risks: readonly Risk[]): Itemized {
  const files = [...new Map(risks.filter(isOfFile).map(({ code, subject: path }) => [path, { code, path }])).values()];
  return {
    files: files.slice(0, limits.stakesShownMax),
    moreFiles: Math.max(0, files.length - limits.stakesShownMax),
    commits: risks.filter(isOfCommit).map(({ subject }) => ({ hash: subject, subject: null })),
    moreCommits: 0,
  };
}
