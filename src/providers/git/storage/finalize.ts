import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { exists } from "../../../disk.ts";
import type { Finalized } from "../../../machines/workspace/storage.ts";
import { type BoundRequest, WorkspaceError } from "../../provider.ts";
import { noCommit } from "../repository.ts";
import { markDone } from "./in-use.ts";
import { locate } from "./inspect.ts";
import type { WorkspaceRecord } from "./record.ts";

/** Flushes what a run wrote, and lifts its lock. */
export async function finalize(
  record: WorkspaceRecord | null,
  request: BoundRequest,
  signal: AbortSignal,
): Promise<Finalized> {
  if (record === null || !(await exists(record.commonDir))) throw new WorkspaceError("not_found");
  const { head, branch } = await locate(record, signal);
  const paths = (await exists(record.path)) ? [record.path, record.commonDir] : [record.commonDir];
  // We cannot know which files a run wrote, and Node has no call that flushes a file system.
  await promisify(execFile)("sync", process.platform === "linux" ? ["-f", ...paths] : [], { signal });
  if (!record.borrowed) await markDone(record.gitDir, request.run);
  return { binding: request.binding, head: head ?? noCommit, branch };
}
