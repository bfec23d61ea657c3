import type { Risk, RiskCode } from "./storage.ts";

/** For each risk: the sentence about a subject, and what stands for the subject when there is none. */
const sentences: Record<RiskCode, readonly [say: (subject: string) => string, unnamed: string]> = {
  dirty: [(path) => `There are uncommitted changes to ${path}: commit and push them, or undo them.`, "a file"],
  hidden_edit: [
    (path) => `An edit to ${path} is hidden from git status: commit and push it, or restore the file.`,
    "a file",
  ],
  untracked: [(path) => `Git does not track ${path}: commit and push it, move it elsewhere, or delete it.`, "a file"],
  ignored_file: [
    (path) => `Git ignores ${path}, so it has no copy: move it elsewhere, delete it, or declare it disposable.`,
    "a file",
  ],
  unpushed_commit: [(commit) => `Commit ${commit} is neither pushed nor merged: push or merge it.`, "HEAD"],
  detached_commit: [
    (commit) => `No branch or tag holds commit ${commit}: put it on a branch and push that, or discard it.`,
    "HEAD",
  ],
  worktree_ref: [
    (ref) => `Only this worktree has ${ref} and what it points to: put that on a branch, or delete the ref.`,
    "a ref",
  ],
  operation_in_progress: [(name) => `Git is in the middle of ${name}: finish or abort it.`, "an operation"],
  submodule: [(path) => `There is work only in the submodule at ${path}: push it, or undo it.`, "some path"],
  nested_repository: [
    (path) => `There is another repository at ${path}: push its work and delete it, or move it elsewhere.`,
    "some path",
  ],
  local_data: [(name) => `There is no other copy of ${name}: save it elsewhere, or delete it.`, "some data"],
  locked: [(name) => `Someone has locked ${name}: unlock it once they are done.`, "the worktree"],
  primary_checkout: [
    (path) => `The repository itself is at ${path}, and is never removed: there is nothing to do.`,
    "this path",
  ],
  head_moved: [(commit) => `HEAD moved to ${commit} after it was inspected: push or merge that.`, "another commit"],
  process: [(name) => `Process ${name} is working in it: let that finish, or end it.`, "of unknown name"],
  missing: [
    (path) => `Nothing is at ${path}, and it may only have been moved: put it back, or reopen the workspace.`,
    "its path",
  ],
  unknown: [
    (name) => `Nothing is removed while ${name} cannot be checked: make it reachable or repair it, then try again.`,
    "the checkout",
  ],
};

/** One line that says what removal would lose, and what to do about it. */
export function describeRisk({ code, subject }: Risk): string {
  const [say, unnamed] = sentences[code];
  return say(subject === null ? unnamed : printable(subject));
}

/** Agents choose file names, so a name must not be able to break a line or drive a terminal. */
function printable(name: string): string {
  return name.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}
