import { realpath } from "node:fs/promises";
import { makeDirectory } from "../../../disk.ts";
import { type ProviderRequest, WorkspaceError } from "../../provider.ts";
import { withLogin } from "../credential.ts";
import { localFailure } from "../failure.ts";
import { GitError } from "../run.ts";
import { type Term, within, withLock } from "./lock.ts";
import { follow } from "./moves.ts";
import { type Slot, type Stored, slotOf, type WorkspaceRecord } from "./record.ts";
import { recover } from "./recover.ts";

type Request = ProviderRequest & { readonly binding: string | null; readonly discard?: true };

/** A request that is on time, and about the storage that it names. */
export interface Admission {
  readonly slot: Slot;
  readonly term: Term;
  /** What is stored, as it was written. Refuses a request from an earlier generation. */
  readonly read: () => Promise<Stored | null>;
  /** Runs `step` while no other request has a turn on the workspace, with its record brought up to date. */
  readonly inTurn: <A>(step: (stored: Stored | null) => Promise<A>) => Promise<A>;
}

/** Does the work of one request under `directory`, ends it at its deadline, and names the cause of its failure. */
export function admit<A>(
  directory: string,
  request: Request,
  signal: AbortSignal,
  work: (admission: Admission) => Promise<A>,
): Promise<A> {
  return within({ deadline: request.deadline, signal }, async (term) => {
    await makeDirectory(directory);
    const slot = slotOf(await realpath(directory), request);
    const isUnbound = request.binding === null || (request.binding === "" && request.discard);
    if (!isUnbound && request.binding !== slot.binding) throw new WorkspaceError("binding_mismatch");

    async function read(): Promise<Stored | null> {
      const stored = await slot.read();
      if (stored !== null && request.generation < stored.generation) throw new WorkspaceError("context_changed");
      return stored;
    }

    async function current(): Promise<Stored | null> {
      const stored = await read();
      if (stored?.state === "discarded") return stored;
      let record = stored;
      try {
        record ??= await recover(slot, request, term.signal);
        return record && (await raise(slot, await follow(slot, record, term.signal), request));
      } catch (error) {
        if (request.discard && error instanceof GitError) return record;
        throw error;
      }
    }

    const inTurn: Admission["inTurn"] = (step) => withLock(slot.lock, term, async () => step(await current()));
    return withLogin(request, () => work({ slot, term, read, inTurn }));
  }).catch((error: unknown) => {
    throw localFailure(error);
  });
}

/** A removed workspace keeps its generation, which is how `prepare` tells a reopening from a late request. */
async function raise(slot: Slot, record: WorkspaceRecord, { generation }: Request): Promise<WorkspaceRecord> {
  return generation > record.generation && record.state === "ready" ? slot.write({ ...record, generation }) : record;
}
