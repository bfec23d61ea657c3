import { exists } from "../../../disk.ts";
import type { Diff } from "../../../machines/workspace/storage.ts";
import { WorkspaceError } from "../../provider.ts";
import { fateOf } from "../inspection/fate.ts";
import { piecesOf } from "../patch/change.ts";
import { assemble } from "../patch/pieces.ts";
import { commitOf, type Repository } from "../repository.ts";
import { nullIfNo } from "../run.ts";
import { locate } from "./inspect.ts";
import { isAttached } from "./links.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";

/** A workspace's whole change against its base. Of a checkout that has vanished, only the commits are left to show. */
export async function diff({ binding }: Slot, record: WorkspaceRecord | null, signal: AbortSignal): Promise<Diff> {
  if (record === null || !(await exists(record.commonDir))) throw new WorkspaceError("not_found");
  const repository = await locate(record, signal);
  const base = await forkPoint(repository, record);
  const top = (await isAttached(record, signal)) ? record.path : null;
  const pieces = await piecesOf(repository, { top, base, prefix: "", depth: 0, fate: fateOf(repository, record.path) });
  const lost = top === null ? [{ name: "whatever was not committed", text: null }] : [];
  return { binding, base, ...assemble([...pieces, ...lost]) };
}

/** Where the work parts from its base. What it has since merged in from the base, or been rebased on, is not its own. */
async function forkPoint({ git, head, branch, refs }: Repository, { baseRef, baseCommit }: WorkspaceRecord) {
  const short = (ref: string) => ref.replace(/^refs\/(heads|remotes\/[^/]+)\//, "");
  const name = short(baseRef);
  const moved = name === branch ? [] : [...refs].flatMap(([ref, id]) => (short(ref) === name ? id : []));
  const start = await commitOf(git, baseCommit);
  const tips = [...(start === null ? [] : [start]), ...moved];
  const fork = head === null || tips.length === 0 ? null : await nullIfNo(git(["merge-base", head, ...tips]));
  const base = fork ?? start;
  if (base === null) throw new WorkspaceError("configuration_unavailable");
  return base;
}
