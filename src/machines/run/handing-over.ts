import { assign } from "xstate";
import { send } from "../core/chart.ts";
import { to, toNew } from "../core/protocols.ts";
import { newHandover } from "../handover/protocol.ts";
import { noteTrouble } from "./adrift.ts";
import { atRunner, holdOf, identityOf, sandboxOf } from "./at-runner.ts";
import { chart } from "./chart.ts";
import { failed } from "./outcomes.ts";
import { block, classifyRestart, spendAttempt } from "./recovering.ts";

const tellHandover = (type: "recover" | "abort") =>
  chart.enqueueActions(({ context: { id, claim }, enqueue }) =>
    enqueue({ type: "send", params: to("handover", id, type === "recover" ? { type, claim } : { type }) }),
  );

const startAfresh = chart.assign({ runner: null, session: null, turn: 1 });

/** Taking a warm agent over. Until the handover reports that it is done, no turn is begun. */
export const handingOver = chart.createStateConfig({
  initial: "waiting",
  entry: [
    assign(({ context: { warm } }) => ({
      runner: warm?.runner,
      session: warm?.session,
      turn: (warm?.identity.turn ?? 0) + 1,
    })),
    send(
      ({ context }) =>
        context.warm &&
        toNew(
          "handover",
          {
            ...newHandover(context.host, context.warm, identityOf(context)),
            ...(context.remote && { sandbox: sandboxOf(context) }),
          },
          { type: "open" },
        ),
    ),
  ],
  exit: tellHandover("abort"),
  states: {
    waiting: {
      description: "Takes over an earlier run's warm agent",
      on: {
        "handover.done": {
          target: "#watching",
          actions: assign(({ context, event: { runner } }) => ({
            runner,
            ...(context.wasStopped && { wasStopped: false }),
          })),
        },
        "handover.abandoned": { target: "#evicting", actions: startAfresh },
        "handover.stranded": "examining",
        "handover.refused": {
          target: "#concluding",
          actions: assign(({ context, event: { reason, check, alive } }) => ({
            hold: holdOf(context, alive ? "its processes may still be alive" : null),
            outcome: failed(
              reason,
              `its handover cannot be recovered (${check}); check its work, then start a new run`,
              "block",
            ),
          })),
        },
      },
    },
    examining: {
      description: "The runner died meanwhile, so it gathers evidence",
      entry: {
        type: "examine",
        params: ({ context }) => ({
          ...atRunner(context),
          task: context.task,
          agent: context.agent,
          mode: context.mode,
          restart: "runner_lost",
        }),
      },
      on: {
        "examine.done": { target: "classified", actions: classifyRestart },
        // Its turn has not begun, so all that it gives up is the warm agent.
        "examine.adrift": { target: "#adrift", actions: [startAfresh, noteTrouble("terminate")] },
      },
    },
    classified: {
      description: "May the handover go on?",
      always: [
        { guard: "isBlocked", target: "#concluding", actions: block },
        { target: "waiting", actions: [spendAttempt, tellHandover("recover")] },
      ],
    },
  },
});
