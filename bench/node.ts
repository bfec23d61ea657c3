// One node of one system, in a process of its own, worked by the benchmark over IPC.
import { writeFile } from "node:fs/promises";
import { Session } from "node:inspector/promises";
import { setTimeout } from "node:timers/promises";
import { createBirpc } from "birpc";
import { monotonicMs } from "./numbers.ts";
import { type NodeSettings, systems } from "./systems/system.ts";
import { type Flight, openFlight } from "./whole/flight.ts";
import { output, type WholeSettings } from "./whole/workload.ts";

/** When the driver was first called for a lease. */
export interface Called {
  readonly monotonicMs: number;
  readonly epochMs: number;
}

const system = await systems[process.argv[2]!]!();
const inspector = new Session();
let calls = new Map<number, Called>();
let awaited = { count: Infinity, resolve: () => {} };
let stop: () => Promise<unknown>;
let flight: Flight;

const commands = {
  ready: () => {},
  /** Gives the time that it took. The driver answers after `delayMs`. */
  async start(settings: NodeSettings, delayMs = 0): Promise<number> {
    calls = new Map();
    const began = monotonicMs();
    stop = await system.start(settings, async (lease) => {
      // Notes of a steady load would be the very growth that it looks for.
      if (!settings.keepHistory && !calls.has(lease))
        calls.set(lease, { monotonicMs: monotonicMs(), epochMs: Date.now() });
      if (calls.size === awaited.count) awaited.resolve();
      if (delayMs > 0) await setTimeout(delayMs);
      return output;
    });
    return monotonicMs() - began;
  },
  async stop() {
    await stop();
  },
  called: (count: number) =>
    new Promise<void>((resolve) => {
      awaited = { count, resolve };
      if (calls.size >= count) resolve();
    }),
  calls: () => calls,
  async openFlight(settings: WholeSettings) {
    flight = await openFlight(system.whole!, settings);
  },
  together: (count: number, inFlight: number) => flight.together(count, inFlight),
  oneByOne: (count: number) => flight.oneByOne(count),
  destroyedForClient: () => flight.destroyedForClient(),
  hearDestroyed: (runs: number[]) => flight.hearDestroyed(runs),
  cpuMs() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
  residentMb: () => process.memoryUsage.rss() / 2 ** 20,
  async startProfile() {
    inspector.connect();
    await inspector.post("Profiler.enable");
    await inspector.post("Profiler.start");
  },
  saveProfile: async (path: string) => writeFile(path, JSON.stringify((await inspector.post("Profiler.stop")).profile)),
};

export type Commands = typeof commands;

createBirpc(commands, { post: (message) => process.send?.(message), on: (hear) => process.on("message", hear) });
process.on("disconnect", () => process.exit());
