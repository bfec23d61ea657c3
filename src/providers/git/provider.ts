import { mkdir, realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { type BoundRequest, type Provider, type ProviderRequest, WorkspaceError } from "../provider.ts";
import { finalize } from "./storage/finalize.ts";
import { inspect } from "./storage/inspect.ts";
import { type Term, withLock } from "./storage/lock.ts";
import { prepare } from "./storage/prepare.ts";
import { type Slot, slotOf, type WorkspaceRecord } from "./storage/record.ts";
import { remove } from "./storage/remove.ts";

/** Settings of the git provider. */
interface GitProviderOptions {
  /** Where checkouts, clones of remote repositories and our records are kept. Processes on one machine may share it. */
  readonly directory: string;
}

type Step<Found, A> = (slot: Slot, record: Found, term: Term) => Promise<A>;

/** Checkouts as git worktrees on this machine, of local repositories or remote URLs. */
export function gitProvider(options: GitProviderOptions): Provider {
  const directory = resolve(options.directory);

  /** Takes a workspace's requests one at a time, and refuses one that is late or stale. */
  async function admit<A>(
    request: ProviderRequest & { readonly binding: string | null },
    signal: AbortSignal,
    step: Step<WorkspaceRecord | null, A>,
  ): Promise<A> {
    const term = { deadline: request.deadline, signal };
    refuseIfLate(term);
    await mkdir(directory, { recursive: true });
    const slot = slotOf(await realpath(directory), request);
    return withLock(slot.lock, term, async () => {
      refuseIfLate(term);
      const record = await slot.read();
      if (request.binding !== null && (record === null || request.binding !== slot.binding)) {
        throw new WorkspaceError("binding_mismatch");
      }
      if (record !== null && request.generation < record.generation) throw new WorkspaceError("context_changed");
      return step(slot, record, term);
    });
  }

  function admitBound<A>(request: BoundRequest, signal: AbortSignal, step: Step<WorkspaceRecord, A>): Promise<A> {
    return admit(request, signal, async (slot, record, term) => {
      const { generation } = request;
      if (record === null) throw new WorkspaceError("binding_mismatch");
      // A removed workspace keeps its generation, which is how `prepare` tells a reopening from a late request.
      const raise = generation > record.generation && record.state === "ready";
      return step(slot, raise ? await slot.write({ ...record, generation }) : record, term);
    });
  }

  return {
    name: "git",
    contract: {
      modes: ["shared_workspace", "isolated_workspace"],
      strategies: ["project_primary", "git_worktree"],
      finalize: true,
      pullRequestHints: true,
      ancestry: true,
      local: true,
    },
    prepare: (request, signal) => admit(request, signal, (slot, record, term) => prepare(slot, record, request, term)),
    inspect: (request, signal) =>
      admitBound(request, signal, async ({ binding }, record) => ({
        binding,
        ...(await inspect(record, request, signal)),
      })),
    finalize: (request, signal) => admitBound(request, signal, (_slot, record) => finalize(record, request, signal)),
    remove: (request, signal) =>
      admitBound(request, signal, (slot, record, term) => remove(slot, record, request, term)),
  };
}

function refuseIfLate({ deadline }: Term): void {
  if (Date.now() > deadline) throw new WorkspaceError("deadline_exceeded");
}
