import type { Trial } from "../rig.ts";
import { drain, running, statements, takeover, timers, wakes } from "./peers.ts";
import { besideHistory, sharedDrain, steady, wholeRuns } from "./scale.ts";

export type Figures = Record<string, number>;

interface Measure {
  /** Each is a trial of its own. */
  readonly trials: readonly ((trial: Trial) => Promise<Figures>)[];
  readonly applies?: (system: string) => boolean;
  /** It only waits, so all systems are measured at once. */
  readonly together?: boolean;
  /** It is a count, or is long enough to hold its own repeats. */
  readonly once?: boolean;
}

const alone = (system: string) => system === "moorline";
const durable = (system: string) => system !== "floor";

const suffixed = (suffix: string, figures: Figures): Figures =>
  Object.fromEntries(Object.entries(figures).map(([name, value]) => [name + suffix, value]));

const profileOf = ({ flags }: Trial, name: string) => flags.profile && `${flags.profile}/${name}.cpuprofile`;

export const measures: Record<string, Measure> = {
  noop: { trials: [async (t) => ({ drainNoop: await drain(t, t.flags.leases, 0, profileOf(t, "noop")) })] },
  "50ms": { trials: [async (t) => ({ drain50ms: await drain(t, t.flags.leases, 50, profileOf(t, "50ms")) })] },
  wake: { trials: [async (t) => wakes(t, ...(await running(t)))] },
  timer: { trials: [timers], applies: durable },
  idle: { trials: [statements], together: true, once: true },
  takeover: {
    trials: [async (t) => ({ takeoverS: await takeover(t, "another host") })],
    applies: durable,
    together: true,
  },
  restart: { trials: [async (t) => ({ restartS: await takeover(t, "a restart") })], applies: alone },
  backlog: {
    trials: [
      async (t) => ({ drainSmall: await drain(t, t.flags.leases, 0) }),
      async (t) => ({ drainTenfold: await drain(t, t.flags.leases * 10, 0, profileOf(t, "backlog")) }),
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
  runs: { trials: [async (t) => ({ runsPerSecond: await wholeRuns(t) })], applies: alone },
  nodes: {
    trials: [
      async (t) => ({ drainOneNode: await sharedDrain(t, 1) }),
      async (t) => ({ drainTwoNodes: await sharedDrain(t, 2) }),
    ],
    applies: alone,
  },
  steady: { trials: [steady], applies: alone, once: true },
};
