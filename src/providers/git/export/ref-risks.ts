import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { makeDirectory } from "../../../disk.ts";
import type { Risk } from "../../../machines/workspace/storage.ts";
import { strandedCommits } from "../inspection/commits.ts";
import type { Remotes } from "../inspection/remotes.ts";
import { risk } from "../inspection/risk.ts";
import { isSquashedInto } from "../inspection/squash.ts";
import { notHeld, type Repository, typesOf } from "../repository.ts";
import { lines } from "../run.ts";
import { shown } from "./format.ts";
import type { Opened } from "./opened.ts";

/** The text of an export's reflogs, and of its `ORIG_HEAD`. */
export interface Memory {
  own: string;
  shared: string;
  previous: string;
}

const perWorktree = /^refs\/(worktree|bisect|rewritten)\//;

/** The commits that only the export's HEAD, reflog and private refs lead to, by the git provider's own rule. */
export async function strandedIn(
  opened: Opened,
  repository: Repository,
  remotes: Remotes,
  memory: Memory,
): Promise<Risk[]> {
  const { manifest, scratch } = opened;
  // The refs get names of ours, so that none of the export's is ever a path.
  const refs = manifest.refs.map((ref, at) => ({
    ...ref,
    alias: `refs/${perWorktree.test(ref.name) ? "worktree" : "saved"}/${at}`,
  }));
  await scratch.git(["update-ref", "--stdin"], { input: lines(refs.map(({ alias, id }) => `create ${alias} ${id}`)) });
  const shared = refs.find(({ name }) => !perWorktree.test(name));
  const entriesOf = (text: string) => lines(text.match(/^[\da-f]{40,64} [\da-f]{40,64} [^\n]*/gm) ?? []);
  await makeDirectory(join(scratch.path, "logs/refs/saved"));
  await writeFile(join(scratch.path, "logs/HEAD"), entriesOf(memory.own), "latin1");
  if (shared) await writeFile(join(scratch.path, "logs", shared.alias), entriesOf(memory.shared), "latin1");
  if (/^[\da-f]{40,64}\n?$/.test(memory.previous)) await writeFile(join(scratch.path, "ORIG_HEAD"), memory.previous);

  const names = new Map(refs.map(({ alias, name }) => [alias, shown(name)]));
  const aliased = { ...repository, refs: new Map(refs.map(({ alias, id }) => [alias, id])) };
  const risks = await strandedCommits(aliased, scratch, remotes);
  return risks.map(({ code, subject }) => risk(code, names.get(subject ?? "") ?? subject));
}

/** Other branches, tags and the stash. A worktree on a node leaves them behind, but here they go with the export. */
export async function refRisks(
  { manifest, scratch: { git } }: Opened,
  remotes: Remotes,
  base: string | null,
): Promise<Risk[]> {
  const { head, headRef } = manifest;
  const refs = manifest.refs.filter(
    ({ name }) => name !== headRef && !perWorktree.test(name) && !name.startsWith("refs/remotes/"),
  );
  const types = await typesOf(
    git,
    refs.map(({ id }) => id),
  );
  const commits = [...types].filter(([, type]) => type === "commit").map(([id]) => id);
  const lacking = new Set(await remotes.lacking(await notHeld(git, commits, head ? [head] : [])));
  const tips = lacking.size === 0 ? [] : await remotes.bases(base);
  const risks: Risk[] = [];
  for (const { name, id } of refs) {
    let isSafe = types.get(id) === "commit" ? !lacking.has(id) : remotes.tips.has(id);
    for (const tip of name.startsWith("refs/heads/") ? tips : []) isSafe ||= await isSquashedInto(git, id, tip);
    // The ref says nothing of the older entries of a stash.
    if (name === "refs/stash") risks.push(risk("local_data", "the stash"));
    else if (!isSafe) risks.push(risk("local_data", shown(name).replace("refs/heads/", "the branch ")));
  }
  return risks;
}
