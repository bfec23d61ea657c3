import type { InnerRisk, Risk } from "./storage.ts";

/** What delivers work. Unless a source accepts pushed work, only a merge does. */
interface Terms {
  readonly acceptPushed: boolean;
}

type Sentence = (subject: string, deliver: string) => string;

/** For each risk: the sentence about a subject, and what stands for the subject when there is none. */
const sentences: Record<InnerRisk["code"], readonly [say: Sentence, unnamed: string]> = {
  dirty: [
    (path, deliver) => `There are uncommitted changes to ${path}: commit them and ${deliver} that, or undo them.`,
    "a file",
  ],
  hidden_edit: [
    (path, deliver) =>
      `An edit to ${path} is hidden from git status: show it with "git update-index --no-skip-worktree" and "git update-index --no-assume-unchanged" on that file, then commit it and ${deliver} that, or undo it.`,
    "a file",
  ],
  untracked: [
    (path, deliver) => `Git does not track ${path}: commit it and ${deliver} that, move it elsewhere, or delete it.`,
    "a file",
  ],
  ignored_file: [
    (path) => `Git ignores ${path}, so it has no copy: move it elsewhere, delete it, or declare it disposable.`,
    "a file",
  ],
  unpushed_commit: [(commit, deliver) => `Commit ${commit} is neither pushed nor merged: ${deliver} it.`, "HEAD"],
  detached_commit: [
    (commit, deliver) =>
      `No branch or tag holds commit ${commit}: put it on a branch, and if it is HEAD, ${deliver} that.`,
    "HEAD",
  ],
  worktree_ref: [
    (ref) => `Only this worktree has ${ref} and what it points to: put a tag on that, or delete the ref.`,
    "a ref",
  ],
  operation_in_progress: [(name) => `Git is in the middle of ${name}: finish or abort it.`, "an operation"],
  submodule: [(path) => `There is work only in the submodule at ${path}: push it, or undo it.`, "some path"],
  unpushed_tag: [(ref) => `No remote has ${ref}: push it, or delete it.`, "a tag"],
  lfs_object: [
    (id) => `No remote was seen to have an LFS object: upload it with "git lfs push --object-id origin ${id}".`,
    "ID",
  ],
  nested_repository: [
    (path) => `There is another repository at ${path}: push its work and delete it, or move it elsewhere.`,
    "some path",
  ],
  local_data: [(name) => `There is no other copy of ${name}: move it elsewhere, or delete it.`, "some data"],
  locked: [
    (file) =>
      file === ""
        ? 'Someone has locked the worktree: once they are done, lift that with "git worktree unlock".'
        : `Someone has locked ${file}: let them finish, or delete that lock if they have gone.`,
    "",
  ],
  primary_checkout: [
    (path) => `The repository itself is at ${path}, and is never removed: there is nothing to do.`,
    "this path",
  ],
  head_moved: [
    (commit, deliver) => `HEAD moved to ${commit} after it was inspected: ${deliver} that.`,
    "another commit",
  ],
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

const needsCommit = new Set<InnerRisk["code"]>(["dirty", "hidden_edit", "untracked"]);
const needsDelivery = new Set<InnerRisk["code"]>([...needsCommit, "unpushed_commit", "detached_commit", "head_moved"]);

/** The verb for what must be done with a commit. */
export function deliverUnder({ acceptPushed }: Terms): string {
  return acceptPushed ? "push or merge" : "merge";
}

/** Whether the advice for a risk ends in a commit that has to be delivered. */
export function asksForDelivery({ code, inner }: Risk): boolean {
  return inner === undefined ? needsDelivery.has(code) : needsCommit.has(inner.code);
}

function say({ code, subject }: InnerRisk, deliver: string): string {
  const [sentence, unnamed] = sentences[code];
  return sentence(subject === null ? unnamed : printable(subject), deliver);
}

/** One line that says what removal would lose, and what to do about it. */
export function describeRisk(risk: Risk, terms: Terms): string {
  const { subject, inner } = risk;
  if (subject === null || inner === undefined) return say(risk, deliverUnder(terms));
  // A submodule's history goes with the checkout, so there only a push helps, and any branch will do.
  const after = needsCommit.has(inner.code)
    ? ` If that moves the submodule, commit the move and ${deliverUnder(terms)} it.`
    : "";
  return `There is work only in the submodule at ${printable(subject)}. ${say(inner, "push")}${after}`;
}

/** Agents choose file names, so a name must not be able to break a line or drive a terminal. */
function printable(name: string): string {
  return name.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
}
