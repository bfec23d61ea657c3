import { and, assign, not, stateIn } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { chart, forgoExport } from "./chart.ts";
import { nextTrouble } from "./sandbox.ts";
import { endMessages, endStatus, giveBack, hasLetGo, owesExport, saveDisposition, tellOfLoss } from "./settlement.ts";
import { describeFinalizationFailure, runWaits } from "./waits.ts";

/** A run ends once. When it comes back here after another export, only its status and its leases can change. */
const end = chart.enqueueActions(({ context, event, enqueue, check }) => {
  const { failure, result, decision, id, task } = context;
  enqueue.raise({ type: endStatus(context), now: event.now, hooks: event.hooks });
  if (!check("hasEnded")) enqueue({ type: "send", params: endMessages(context, event) });
  if (hasLetGo(context)) enqueue({ type: "send", params: giveBack(context) });
  if (
    result !== null &&
    decision === null &&
    ((typeof failure === "object" && failure !== null) || failure === "sandbox_lost")
  ) {
    const reason = `run ${id}'s workspace could not be exported: ${describeFinalizationFailure(context)}`;
    enqueue({ type: "send", params: to("task", task, { type: "block", run: id, reason }) });
  }
});

const startOver = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "retry") return;
  const changes = {
    exported: (context.workspace === null || context.inSandbox !== undefined) && context.exported,
    attempts: 0,
    ...(event.disposition ? { exportDisposition: saveDisposition(event.disposition) } : {}),
  };
  enqueue.assign(changes);
  if (hasLetGo(context)) enqueue({ type: "send", params: giveBack({ ...context, ...changes }) });
});

/** Its lease has stopped the sandbox, and only it knows the generation. Earlier troubles no longer count. */
const noteStopped = chart.assign({ trouble: ({ event }) => nextTrouble(undefined, "stopped", "retry", event.now) });

export const ended = chart.createStateConfig({
  initial: "unreported",
  tags: "ended",
  meta: { wait: runWaits.owedExport },
  on: {
    retry: [
      {
        guard: ({ context }) => context.inSandbox !== undefined && owesExport(context) && hasLetGo(context),
        description: "Its work is in its stopped sandbox",
        target: "finalizing.saving.adrift",
        actions: [startOver, noteStopped],
      },
      {
        guard: and([not(stateIn({ custody: "verifying" })), "mayFinalizeAgain"]),
        target: "finalizing",
        actions: startOver,
      },
    ],
    // An operator writes off an export that will never succeed, and the leases are settled as if it had.
    discard: {
      guard: ({ context }) => owesExport(context),
      actions: [
        send(({ context }) => (context.inSandbox ? tellOfLoss(context) : null)),
        assign(({ context }) => ({ exported: true, failure: context.decision === null ? context.failure : null })),
        send(({ context }) => (hasLetGo(context) ? giveBack(context) : null)),
      ],
    },
    "host.retired": {
      guard: "losesExport",
      actions: [forgoExport, send(({ context }) => (hasLetGo(context) ? giveBack(context) : null))],
    },
    cancel: { guard: stateIn({ status: { ended: "cancelled" } }), ...ignore },
  },
  states: {
    unreported: { description: "It ended with no result", id: "unreported", entry: end },
    committed: {
      description: "Its result stands, and its task is decided",
      id: "committed",
      tags: "committed",
      entry: end,
    },
    terminal_failure: {
      description: "Its export or its decision was given up",
      id: "terminal_failure",
      tags: "terminal_failure",
      entry: end,
    },
  },
});
