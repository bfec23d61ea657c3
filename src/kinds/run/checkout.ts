import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import type { Attempt, Handlers } from "../../actors/hosted.ts";
import { diskFaultOf } from "../../causes.ts";
import { isPassing, MoorlineError } from "../../errors.ts";
import { delays } from "../../limits.ts";
import type { RunCalls } from "../../machines/run/calls.ts";
import type { RunContext } from "../../machines/run/protocol.ts";
import { type WorkspaceFailure, workspaceFailure } from "../../machines/workspace/failure.ts";
import { originOf } from "../../machines/workspace/judge.ts";
import { verifyExport } from "../../providers/git/export/verify.ts";
import { WorkspaceError } from "../../providers/provider.ts";
import { cacheOf } from "../../sandbox/checkouts/provider.ts";
import { toStorable } from "../../scalars.ts";
import { read } from "../core/read.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { request } from "../workspace/requests.ts";
import { inSandbox, isSandboxFault } from "./place.ts";

type Failure = WorkspaceFailure | MoorlineError;

/** The calls that move a workspace into a run's sandbox, and out of it. */
export function checkoutHandlers(tools: Toolbox): Pick<Handlers<RunCalls>, "checkOut" | "save"> {
  const { shelf, node, config } = tools;

  /** The workspace as it is now, so that a change to its source's rules counts from the next attempt. */
  const requestFor = Effect.fnUntraced(function* (id: string, { tenant, id: run, context }: Attempt) {
    const workspace = (yield* read(yield* tools.gateway.reader({ tenant }), "workspace", id)).context;
    const about = { source: originOf(workspace), generation: workspace.generation };
    const holder = { run, agent: (context as RunContext).agent };
    const readBy = (reader: string | null) =>
      request(tools, about, { tenant, id }, randomUUID(), { holder, timeMs: delays.sandboxCheckoutMs, readBy: reader });
    return { workspace, base: yield* readBy(run), onNode: readBy(null) };
  });

  /**
   * A fault of the sandbox's is left to `inSandbox`, and one of the database's to the actor, which makes the call again
   * at no cost to the run. Of any other, only the reason is kept.
   */
  const attempting = <A>(
    { tenant, id }: Attempt,
    work: (signal: AbortSignal) => Promise<A>,
  ): Effect.Effect<A, Failure> =>
    Effect.catch(Effect.tryPromise({ try: work, catch: (error) => error }), (error): Effect.Effect<never, Failure> => {
      if (isSandboxFault(error)) return Effect.die(error);
      if (error instanceof MoorlineError && isPassing(error)) return Effect.fail(error);
      node.report(error, { during: "a checkout in a sandbox", tenant, id });
      const reason =
        error instanceof WorkspaceError
          ? error.reason
          : error instanceof MoorlineError
            ? "storage_pending"
            : diskFaultOf(error);
      return Effect.fail(workspaceFailure("provider", reason));
    });

  const isFailure = (error: Failure): error is WorkspaceFailure => !(error instanceof MoorlineError);

  return {
    checkOut: ({ sandbox, workspace: id, keep }, attempt) =>
      inSandbox(tools, sandbox, attempt, ({ checkouts }) =>
        Effect.gen(function* () {
          const { workspace, base } = yield* requestFor(id, attempt);
          const { mode, strategy, branch, tasks } = workspace;
          const asked = {
            ...base,
            mode,
            strategy,
            branch,
            ...(tasks[0] !== undefined && { task: tasks[0] }),
            intent: "create",
            binding: null,
          } as const;
          const { path, baseCommit, fresh, ...made } = yield* attempting(attempt, async () => {
            const saved = await shelf.latest(base);
            return checkouts.checkOut({ request: asked, saved, keep, read: () => shelf.read(base, saved?.blob ?? "") });
          });
          return {
            type: "done",
            path,
            baseCommit,
            branch: made.branch,
            isNew: fresh,
            notes: made.notes.map(toStorable),
          } as const;
        }).pipe(Effect.catchIf(isFailure, (failure) => Effect.succeed({ type: "failed", failure } as const))),
      ),

    save: ({ sandbox, workspace: id, baseCommit }, attempt) =>
      inSandbox(tools, sandbox, attempt, ({ checkouts }) =>
        Effect.gen(function* () {
          const { base, onNode } = yield* requestFor(id, attempt);
          let blob = "";
          const write = async (bytes: ReadableStream<Uint8Array>) =>
            (blob = await shelf.write(base, attempt.epoch, bytes));
          const saving = yield* attempting(attempt, () => checkouts.save({ request: base, baseCommit, write }));
          if (saving.outcome !== "written") {
            const reason = saving.outcome === "too_large" ? "export_too_large" : "export_incomplete";
            return { type: "failed", failure: workspaceFailure("provider", reason), risks: saving.risks } as const;
          }
          const own = yield* onNode;
          const { head, branch } = yield* attempting(attempt, async (signal) => {
            const opening = {
              directory: cacheOf(config.dataDir, attempt.tenant),
              request: own,
              read: () => shelf.read(base, blob),
              signal,
            };
            const saved = await verifyExport({ ...opening, blob, baseCommit });
            await shelf.vouch(base, saved);
            return saved;
          });
          return { type: "done", head, branch } as const;
        }).pipe(
          Effect.catchIf(isFailure, (failure) => Effect.succeed({ type: "failed", failure, risks: [] } as const)),
        ),
      ),
  };
}
