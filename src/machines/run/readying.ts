import { and, assign, not, or, stateIn } from "xstate";
import { handlingEveryResult } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { describeFailure } from "../workspace/failure.ts";
import { adrift, failForSandbox, noteTrouble } from "./adrift.ts";
import { atCheckout, sandboxOf } from "./at-runner.ts";
import type { RunCalls } from "./calls.ts";
import type { RunState } from "./chart.ts";
import { chart, conclude } from "./chart.ts";
import { checkoutNotes } from "./notes.ts";
import { cancelled, failed, hostRetired, misplaced } from "./outcomes.ts";
import { settingUp } from "./setting-up.ts";
import { runWaits } from "./waits.ts";

/** A checkout that was there already keeps its set-up. */
const noteCheckout = chart.enqueueActions(({ context, event, enqueue }) => {
  const { workspace, inSandbox, setup } = context;
  if (event.type !== "checkOut.done" || workspace === null) return;
  const { path, branch, baseCommit, isNew, notes } = event;
  enqueue.assign({
    workspace: { ...workspace, path },
    checkout: { baseCommit, isNew },
    ...checkoutNotes(context, notes),
    setup: inSandbox?.isSetUp && !isNew ? null : (setup ?? null),
  });
  const { lease } = sandboxOf(context);
  enqueue({
    type: "send",
    params: to("workspace", workspace.id, { type: "sandbox.checked_out", lease, branch, isNew }),
  });
});

/**
 * Settling a remote lease ends all that runs in it. Here, a spawn is seen through, or the runner that it makes would be
 * known to no row; a second cancel does not wait.
 */
const interrupt = [
  { guard: "isRemote", target: "#unreported", actions: conclude(cancelled) },
  { guard: and([stateIn("#spawning_for_setup"), not("hasOutcome")]), actions: conclude(cancelled) },
  { target: "#stopping_setup", actions: conclude(cancelled) },
] as const;

const goAdrift = { target: ".adrift", actions: noteTrouble("readying") } as const;

const next = chart.createStateConfig({
  description: "What does its checkout still need?",
  always: [
    {
      guard: "isMisplaced",
      target: "#unreported",
      actions: assign({ outcome: ({ context }) => misplaced[context.inSandbox ? "sandbox" : "node"] }),
    },
    { guard: "mustCheckOut", target: "checking_out" },
    { guard: "hasRunner", target: "#executing_setup" },
    { guard: "mustSetUp", target: "setting_up" },
    { target: "#running" },
  ],
});

const checkingOut = chart.createStateConfig({
  description: "Makes the checkout in its sandbox, as it was last left",
  meta: { wait: runWaits.checkout },
  entry: {
    type: "checkOut",
    params: ({ context }) => ({ ...atCheckout(context), keep: context.inSandbox?.home === sandboxOf(context).lease }),
  },
  on: {
    "checkOut.done": { target: "next", actions: noteCheckout },
    "checkOut.failed": [
      {
        guard: "mayCheckOutAgain",
        target: "waiting_to_check_out",
        actions: assign(({ context }) => ({ attempts: context.attempts + 1 })),
      },
      {
        target: "#unreported",
        actions: assign(({ event: { failure } }) => ({
          failure,
          outcome: failed("workspace_failed", describeFailure(failure), failure.retryable ? "retry" : "nothing"),
        })),
      },
    ],
  },
});

/** Between its leases and its start: a checkout in its sandbox is made, and a new one is set up. */
export const readying: RunState = handlingEveryResult<RunCalls>()(
  chart.createStateConfig({
    id: "readying",
    initial: "next",
    exit: assign({ attempts: 0 }),
    on: {
      cancel: interrupt,
      disown: interrupt,
      "host.retired": { target: "#unreported", actions: conclude(hostRetired) },
      "checkOut.adrift": goAdrift,
      "spawn.adrift": goAdrift,
      "setUp.adrift": goAdrift,
      "terminate.adrift": goAdrift,
    },
    states: {
      next,
      checking_out: checkingOut,
      waiting_to_check_out: { meta: { wait: runWaits.checkout }, after: { checkOutRetry: "checking_out" } },
      setting_up: settingUp,
      adrift: {
        ...adrift,
        always: { guard: or(["hasOutcome", "isSandboxBeyondHelp"]), target: "#unreported", actions: failForSandbox },
        on: { "reach.done": "next" },
      },
    },
  }),
);
