import { to } from "../core/protocols.ts";
import { sandboxOf } from "./at-runner.ts";
import { chart } from "./chart.ts";
import { sandboxNeeds } from "./needs.ts";
import { sandboxOutcome } from "./outcomes.ts";
import { nextTrouble, type TroubleReason } from "./sandbox.ts";
import { runWaits } from "./waits.ts";

/** Notes why the sandbox could not be used, and which call is to be made again. A lease that refuses says if it is gone. */
export const noteTrouble = (during?: string): ReturnType<typeof chart.assign> =>
  chart.assign(({ context: { trouble }, event }) => {
    const refusal = event.type === "lease.refused" && event.stateLost ? "gone" : "unreachable";
    const reason = event.type.endsWith(".adrift") ? (event as { reason: TroubleReason }).reason : refusal;
    return { trouble: nextTrouble(trouble, reason, during ?? trouble?.during ?? "", event.now) };
  });

export const failForSandbox = chart.assign({ outcome: ({ context }) => context.outcome ?? sandboxOutcome(context) });

export const askForRestart = chart.enqueueActions(({ context, enqueue }) => {
  const { lease, generation } = sandboxOf(context);
  const orElse = to("run", context.id, { type: "lease.refused", lease, stateLost: true });
  enqueue({
    type: "send",
    params: { ...to("lease", lease, { type: "restart", run: context.id, generation }), orElse },
  });
});

/** Each start of a sandbox has a generation of its own. */
export const noteRestart = chart.assign(
  ({
    context: {
      remote,
      leases: [first, ...others],
    },
    event,
  }) =>
    remote && event.type === "lease.ready" && first?.id === event.lease
      ? {
          leases: [{ id: first.id, ready: { ref: event.ref, generation: event.generation } }, ...others],
          wasStopped: true,
        }
      : {},
);

/**
 * Its sandbox could not be used, which says nothing about what runs there. Each use of this says where `reach.done` leads
 * back to, and what is done if the sandbox is beyond help.
 */
export const adrift = chart.createStateConfig({
  description: "Its sandbox could not be used",
  initial: "judging",
  meta: { wait: runWaits.sandbox },
  states: {
    judging: { always: [{ guard: "isSandboxStopped", target: "restarting" }, { target: "waiting" }] },
    waiting: { after: { reachRetry: "reaching" }, on: { retry: "reaching" } },
    restarting: {
      description: "Has its lease start the sandbox again",
      meta: { wait: runWaits.restart },
      entry: askForRestart,
      on: {
        "lease.ready": { guard: "isFromSandbox", target: "reaching", actions: noteRestart },
        "lease.refused": { guard: "isFromSandbox", target: "waiting", actions: noteTrouble() },
      },
    },
    reaching: {
      entry: {
        type: "reach",
        params: ({ context }) => ({
          lane: sandboxNeeds.runner(sandboxOf(context).driver),
          sandbox: sandboxOf(context),
        }),
      },
      on: { "reach.adrift": { target: "judging", actions: noteTrouble() }, retry: { actions: "ignore" } },
    },
  },
});
