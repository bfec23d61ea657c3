import { and, assign, stateIn } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { atRunner } from "./at-runner.ts";
import { chart } from "./chart.ts";
import { survivorsHold } from "./outcomes.ts";
import { giveBack, owesExport, recallMessages, releaseMessages, retryOf } from "./settlement.ts";
import { runWaits } from "./waits.ts";

/** Processes that were alive under the hold may have written to a sandbox's checkout since its export, so another is owed. */
const lift = {
  target: "keeping",
  actions: chart.assign(({ context }) => ({ hold: null, exported: context.exported && !context.inSandbox })),
} as const;
const noteHold = chart.assign(({ event }) => (event.type === "hold" ? { hold: event.reason } : {}));

const whileHeld = chart.createStateConfig({
  description: "Its processes may be alive, so it keeps everything",
  meta: { wait: runWaits.hold },
  on: {
    hold: ignore,
    resolve: lift,
    "host.retired": lift,
    cancel: { guard: and(["hasRunner", stateIn({ work: "ended" })]), target: "verifying" },
  },
});

/** After a late hold, its task and its runner have been dealt with already. */
const letGo = chart.enqueueActions(({ context, enqueue }) => {
  const { id, released } = context;
  if (released) return enqueue({ type: "send", params: giveBack(context) });
  const retry = retryOf(context);
  if (retry) enqueue({ type: "copy", params: { kind: "run", name: "input", from: id, to: retry.id } });
  enqueue({ type: "send", params: releaseMessages(context) });
  enqueue.assign({ released: true });
});

/** What the run has in its keeping. A hold outranks its end: nothing is let go while its processes may be alive. */
export const custody = chart.createStateConfig({
  initial: "keeping",
  states: {
    keeping: {
      description: "Holds its task, workspace and leases",
      always: [
        { guard: "isHeld", target: "held" },
        { guard: "hasEnded", description: "The run has ended", target: "released" },
      ],
      on: { hold: { actions: noteHold } },
    },
    held: whileHeld,
    verifying: {
      description: "Tries to end what may be alive",
      meta: { wait: runWaits.stop },
      entry: { type: "terminate", params: ({ context }) => ({ ...atRunner(context), run: context.id }) },
      on: {
        "terminate.done": [
          {
            guard: "hasSurvivors",
            target: "unverifiable",
            actions: assign({ hold: ({ event }) => survivorsHold(event.survivors) }),
          },
          lift,
        ],
        "terminate.adrift": "unverifiable",
        resolve: lift,
        "host.retired": lift,
      },
    },
    // A cancel could neither end its processes nor prove them gone, so only a person can say.
    unverifiable: {
      ...whileHeld,
      description: "Only a person can say that they are gone",
      meta: { wait: runWaits.word },
    },
    released: {
      description: "Lets go of them, and starts any retry",
      tags: "released",
      meta: { history: ({ context, tags }) => tags.includes("ended") && !owesExport(context) },
      entry: letGo,
      on: {
        hold: {
          guard: "isRecall",
          target: "held",
          actions: [noteHold, send(({ context, event }) => recallMessages(context, event.recall?.quietAt ?? 0))],
        },
      },
    },
  },
});
