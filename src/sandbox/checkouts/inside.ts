import { rename } from "node:fs/promises";
import { deleteTree, exists } from "../../disk.ts";
import { limits } from "../../limits.ts";
import type { Saved } from "../../machines/workspace/saved.ts";
import { withLogin } from "../../providers/git/credential.ts";
import { measured } from "../../providers/git/export/opened.ts";
import { relinkWorktrees, restore } from "../../providers/git/export/restore.ts";
import { saveCheckout } from "../../providers/git/export/save.ts";
import { localFailure } from "../../providers/git/failure.ts";
import { risk } from "../../providers/git/inspection/risk.ts";
import { gitProvider } from "../../providers/git/provider.ts";
import { openRepository } from "../../providers/git/repository.ts";
import { refuseIfLate, type Term, within, withLock } from "../../providers/git/storage/lock.ts";
import { type PrepareRequest, type ProviderRequest, WorkspaceError } from "../../providers/provider.ts";
import type { CallContext } from "../calls.ts";
import type { CheckedOut, Saving } from "./checkouts.ts";
import { checkoutIn, givenBy, placesOf, readStart, writeStart } from "./places.ts";

/** The checkout that is here, with its links mended, or null. */
export function find(request: PrepareRequest, context: CallContext): Promise<CheckedOut | null> {
  return onTime(request, context, async (term) => {
    const { current, lock } = await placesOf(context.home, request);
    const look = () => withLock(lock, term, () => ready(current, request, term));
    return (await exists(current)) ? { ...(await look()), notes: [], fresh: false } : null;
  });
}

/** Makes the checkout beside any that is here, and puts it in that one's place only when it is whole. */
export function make(request: PrepareRequest, saved: Saved | null, context: CallContext): Promise<CheckedOut> {
  return onTime(request, context, async (term) => {
    const { current, draft, old, lock } = await placesOf(context.home, request);
    return withLock(lock, term, async () => {
      await Promise.all([deleteTree(draft), deleteTree(old)]);
      try {
        const notes = await build(draft, request, saved, context, term);
        refuseIfLate(term);
        if (await exists(current)) await rename(current, old);
        await rename(draft, current);
        return {
          ...(await ready(current, request, term)),
          notes: notes.slice(0, limits.checkoutNotesMax),
          fresh: true,
        };
      } finally {
        await Promise.all([deleteTree(draft), deleteTree(old)]);
      }
    });
  });
}

/** It takes no lock, since that would need room on the disk. */
export function save(
  request: ProviderRequest,
  call: { baseCommit: string; bytesMax: number },
  context: CallContext,
): Promise<Saving> {
  return onTime(request, context, async ({ signal }) => {
    const { current } = await placesOf(context.home, request);
    const checkout = await checkoutIn(current, request, signal);
    if (checkout === null) return { outcome: "unsavable", risks: [risk("missing", current)] };
    const { repository: url, disposable } = request.source;
    const given = (await readStart(current))?.given ?? { tags: {}, lfsObjects: [] };
    const original = { ...checkout, url, disposable, given, baseCommit: call.baseCommit };
    const saving = await saveCheckout(original, context.write, call.bytesMax, signal);
    return saving.outcome === "written" ? saving : { ...saving, risks: saving.risks.slice(0, limits.risksKeptMax) };
  });
}

function onTime<A>(request: ProviderRequest, { signal }: CallContext, work: (term: Term) => Promise<A>): Promise<A> {
  return withLogin(request, () => within({ deadline: request.deadline, signal }, work)).catch((error: unknown) => {
    throw localFailure(error);
  });
}

/** Each sandbox has a provider of its own, which is asked only for a worktree that no run locks. */
function prepare(directory: string, request: PrepareRequest, { signal }: Term) {
  const plain = {
    mode: "isolated_workspace",
    strategy: "git_worktree",
    intent: "create",
    binding: null,
    run: null,
    generation: 1,
  } as const;
  return gitProvider({ directory })
    .prepare({ ...request, ...plain }, signal)
    .catch((error: unknown) => {
      throw error instanceof WorkspaceError && error.reason === "not_found"
        ? new WorkspaceError("repository_out_of_reach")
        : error;
    });
}

async function build(draft: string, request: PrepareRequest, saved: Saved | null, { input }: CallContext, term: Term) {
  // An export brings its own branches, and must come back even if its base branch has been deleted.
  const asked = saved === null ? request : { ...request, branch: null, source: { ...request.source, baseRef: null } };
  const prepared = await prepare(draft, asked, term);
  const checkout = await checkoutIn(draft, request, term.signal);
  if (checkout === null) throw new WorkspaceError("context_changed");
  const { commonDir, refs } = await openRepository(checkout.gitDir, term.signal);
  const url = request.source.repository;
  const restored = saved && (await restore(measured(input, saved), { ...checkout, url }, term.signal));
  const given = await givenBy(refs, commonDir, restored);
  await writeStart(draft, { builtAt: checkout.top, given });
  return restored?.notes ?? prepared.notes ?? [];
}

/** The provider mends its own links after the move from where the checkout was built. */
async function ready(current: string, request: PrepareRequest, term: Term) {
  const { binding, baseCommit } = await prepare(current, request, term);
  const checkout = await checkoutIn(current, request, term.signal);
  if (checkout === null) throw new WorkspaceError("context_changed");
  const { commonDir, branch } = await openRepository(checkout.gitDir, term.signal);
  const start = await readStart(current);
  if (start !== null) await relinkWorktrees(commonDir, checkout, start.builtAt);
  return { binding, path: checkout.top, branch, baseCommit };
}
