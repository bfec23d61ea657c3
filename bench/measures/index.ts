import type { Trial } from "../rig.ts";
import { isMoorline } from "../systems/source.ts";
import { newCheckout } from "./checkout.ts";
import { drain, running, statements, takeover, timers, wakes } from "./peers.ts";
import { besideHistory, sharedDrain, steady } from "./scale.ts";
import { lone, statementsForRun, underLoad } from "./whole.ts";

export type Figures = Record<string, number>;

interface Measure {
  /** Each is a trial of its own. */
  readonly trials: readonly ((trial: Trial) => Promise<Figures>)[];
  readonly applies: (system: string) => boolean;
  /** It only waits, so all systems are measured at once. */
  readonly together?: boolean;
  /** It is a count, or is long enough to hold its own repeats. */
  readonly once?: boolean;
}

const onlyWhole = ["graphile-plain", "dbos-tuned"];

const alone = isMoorline;
const whole = (system: string) => alone(system) || ["graphile-tuned", "dbos", ...onlyWhole].includes(system);
const queue = (system: string) => !onlyWhole.includes(system);
const durable = (system: string) => queue(system) && system !== "floor";

const suffixed = (suffix: string, figures: Figures): Figures =>
  Object.fromEntries(Object.entries(figures).map(([name, value]) => [name + suffix, value]));

export const measures: Record<string, Measure> = {
  whole: { trials: [(t) => underLoad(t, "whole")], applies: whole },
  lone: { trials: [lone], applies: whole },
  statements: { trials: [statementsForRun], applies: whole, once: true },
  client: { trials: [(t) => underLoad(t, "client")], applies: alone },
  workspace: { trials: [(t) => underLoad(t, "workspace")], applies: alone },
  limited: {
    trials: [
      (t) => underLoad(t, "limited"),
      async (t) => ({ limitlessRuns: (await underLoad(t, "whole")).wholeRuns! }),
    ],
    applies: (system) => system === "moorline",
  },
  noop: { trials: [async (t) => ({ drainNoop: await drain(t, t.flags.leases, 0, "noop") })], applies: queue },
  "50ms": { trials: [async (t) => ({ drain50ms: await drain(t, t.flags.leases, 50, "50ms") })], applies: queue },
  wake: { trials: [async (t) => wakes(t, ...(await running(t)))], applies: queue },
  timer: { trials: [timers], applies: durable },
  idle: { trials: [statements], applies: queue, together: true, once: true },
  takeover: {
    trials: [async (t) => ({ takeoverS: await takeover(t, "another host") })],
    applies: durable,
    together: true,
  },
  restart: { trials: [async (t) => ({ restartS: await takeover(t, "a restart") })], applies: alone },
  backlog: {
    trials: [
      async (t) => ({ drainSmall: await drain(t, t.flags.leases, 0, "backlog-small") }),
      async (t) => ({ drainTenfold: await drain(t, t.flags.leases * 10, 0, "backlog") }),
    ],
    applies: alone,
  },
  history: {
    trials: [
      async (t) => suffixed("Empty", await besideHistory(t, 0, 0)),
      async (t) => suffixed("Thousand", await besideHistory(t, 1000, 100)),
      async (t) => suffixed("Full", await besideHistory(t, t.flags.history, Math.ceil(t.flags.history / 10))),
    ],
    applies: alone,
  },
  nodes: {
    trials: [
      async (t) => ({ drainOneNode: await sharedDrain(t, 1) }),
      async (t) => ({ drainTwoNodes: await sharedDrain(t, 2) }),
    ],
    applies: alone,
  },
  checkout: { trials: [(t) => newCheckout(t, "Tiny", 10), (t) => newCheckout(t, "Usual", 1000)], applies: alone },
  steady: { trials: [steady], applies: alone, once: true },
};
