import { limits } from "../../../limits.ts";
import type { Prepared } from "../../../machines/workspace/storage.ts";
import { type PrepareRequest, WorkspaceError } from "../../provider.ts";
import { build } from "./build.ts";
import { markInUse } from "./in-use.ts";
import { isAttached } from "./links.ts";
import type { Term } from "./lock.ts";
import { recordIn, type Slot, type Stored } from "./record.ts";

/** Brings a workspace to `ready`, from wherever it was left. For one that is whole, this reads a few small files. */
export async function prepare(
  slot: Slot,
  stored: Stored | null,
  request: PrepareRequest,
  term: Term,
): Promise<Prepared> {
  const { generation } = request;
  const found = recordIn(stored);
  const isWhole = found !== null && (await isAttached(found, term.signal));
  const isOver =
    stored?.state === "discarded" || found?.state === "removed" || (found?.state === "removing" && !isWhole);
  // Reopening raises the generation, so this request was made before the removal.
  if (isOver && generation === stored?.generation) throw new WorkspaceError("context_changed");

  let record = isWhole ? found : await build(slot, found, request, term);
  if (!record.borrowed) await markInUse(record.gitDir, request.run);
  if (record.state !== "ready" || record.generation !== generation) {
    record = await slot.write({ ...record, state: "ready", generation });
  }
  const { branch, baseCommit, path, rebuiltAt } = record;
  // A note can hold a name of any length, and any bytes.
  const notes = (record.notes ?? []).slice(0, limits.checkoutNotesMax).map((note) =>
    note
      .slice(0, limits.lineCharsMax)
      .replace(/\p{Cc}/gu, " ")
      .toWellFormed(),
  );
  return {
    binding: slot.binding,
    branch,
    baseCommit,
    path,
    ...(rebuiltAt === undefined ? {} : { rebuiltAt }),
    ...(notes.length === 0 ? {} : { notes }),
  };
}
