import { and, assign, not } from "xstate";
import { ignore } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { admit } from "./admitting.ts";
import { addHolder, chart, providerParams, recordFailure, takeBranch, whileCalling } from "./chart.ts";
import { providerNeeds } from "./needs.ts";
import type { WorkspaceCalls, WorkspaceContext } from "./protocol.ts";

function prepareParams(
  forRuns: (provider: string) => string,
  context: WorkspaceContext,
): WorkspaceCalls["prepare"]["params"] {
  const { holders, exports, mode, strategy, branch, storage } = context;
  const forRun = holders.length + exports.length > 0;
  const params = providerParams(forRun ? forRuns : providerNeeds.cleanup, context);
  const task = mode === "isolated_workspace" ? context.tasks[0] : undefined;
  return { ...params, forRun, mode, strategy, branch, task, binding: storage?.binding ?? null };
}

/** Fails the runs that are waiting for it. Those that already work in it go on. */
const turnAway = chart.enqueueActions(({ context: { holders, arrivals, failure }, enqueue }) => {
  if (failure === null) return;
  enqueue({ type: "send", params: arrivals.map(({ run }) => to("run", run, { type: "workspace.failed", failure })) });
  enqueue.assign({
    holders: holders.filter(({ run }) => !arrivals.some((arrival) => arrival.run === run)),
    arrivals: [],
  });
});

const failExports = chart.enqueueActions(({ context: { exports, failure }, enqueue }) => {
  if (failure === null) return;
  enqueue({ type: "send", params: exports.map(({ run }) => to("run", run, { type: "export.failed", failure })) });
  enqueue.assign({ exports: [] });
});

/** `reserved` and `restoring` alike. A `prepare` that may have made storage is repeated until it is answered. */
export const preparation = chart.createStateConfig({
  initial: "preparing",
  states: {
    preparing: {
      entry: { type: "prepare", params: ({ context }) => prepareParams(providerNeeds.checkout, context) },
      on: {
        ...whileCalling,
        reopen: ignore,
        "prepare.done": {
          target: "#workspace.ready",
          actions: [assign({ owedInspection: ({ context }) => context.holders.length === 0 }), admit("made")],
        },
        "prepare.starting": { guard: "isNeedless", target: "#workspace.removed" },
        "prepare.failed": {
          target: "waiting",
          actions: [
            recordFailure,
            assign(({ context, event }) =>
              event.doubted ? { doubted: true, host: event.host } : { host: context.host },
            ),
          ],
        },
      },
    },
    waiting: {
      always: [
        { guard: and(["isAwaited", "isHopeless"]), target: "waiting", reenter: true, actions: [turnAway, failExports] },
        { guard: and(["isHopeless", "madeNothing"]), target: "#workspace.removed" },
      ],
      after: { prepareRetry: "preparing" },
      on: {
        retry: "preparing",
        reopen: "preparing",
        hold: {
          guard: "hasRoomForTask",
          target: "preparing",
          actions: [addHolder, takeBranch, assign({ attempts: 0 })],
        },
      },
    },
  },
});

/** Before a run starts in storage that exists, the provider says that it is still there, or makes it again. */
export const checking = chart.createStateConfig({
  id: "checking",
  initial: "asking",
  entry: assign(({ context }) => ({ visits: context.visits + 1, assessment: null, objection: null, attempts: 0 })),
  states: {
    asking: {
      entry: {
        type: "prepare",
        params: ({ context }) => ({ ...prepareParams(providerNeeds.use, context), visit: context.visits }),
      },
      on: {
        ...whileCalling,
        reopen: ignore,
        "prepare.done": { target: "#workspace.ready.in_use", actions: admit("checked") },
        "prepare.starting": { guard: "isNeedless", target: "#workspace.ready.in_use" },
        "prepare.failed": { target: "waiting", actions: recordFailure },
      },
    },
    waiting: {
      always: [
        { guard: and(["hasArrivals", "isHopeless"]), target: "waiting", reenter: true, actions: turnAway },
        { guard: "hasExports", target: "#workspace.ready.in_use" },
        { guard: not("isWanted"), target: "#workspace.ready.in_use" },
      ],
      after: { prepareRetry: "asking" },
      on: {
        retry: "asking",
        reopen: "asking",
        hold: { guard: "hasRoomForTask", target: "asking", actions: [addHolder, assign({ attempts: 0 })] },
      },
    },
  },
});
