import { setTimeout as sleep } from "node:timers/promises";
import type { EmbeddedPostgres } from "../src/postgres/index.ts";
import { cutUnderLocks, deliverLate, within, write } from "./commit-faults.ts";
import type { Ledger } from "./ledger.ts";
import { type NodeProcess, type NodeSetup, spawnNode } from "./node.ts";
import type { Proxy } from "./proxy.ts";
import type { Random } from "./random.ts";

/** One node's place. Its process is started again whenever it ends, as a service manager would. */
export class Seat {
  readonly proxy: Proxy;
  /** The clock of its next process. */
  skewMs = 0;
  process!: NodeProcess;
  /** A fault is under way here. */
  taken = false;
  readonly #running: Promise<void>;
  #closed = false;

  constructor(setup: NodeSetup, proxy: Proxy, ledger: Ledger, log: (text: string) => void) {
    this.proxy = proxy;
    const options = { ...setup.options, databaseUrl: proxy.url };
    this.#running = (async () => {
      while (!this.#closed) {
        this.process = spawnNode({ ...setup, options, skewMs: this.skewMs });
        const [wasReady, code] = await Promise.all([this.process.ready, this.process.exited]);
        log(this.process.output());
        if (wasReady && code)
          ledger.accuse("crashed", `a node exited with ${code}: ${this.process.output().slice(-500)}`);
      }
    })();
  }

  async up(): Promise<void> {
    while (!this.#closed && !(await this.process.ready)) await sleep(50);
  }

  async end(signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    const { process } = this;
    process.signal(signal);
    await process.exited;
    await sleep(0);
    await this.up();
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.process.kill();
    await this.#running;
  }
}

export interface Target {
  readonly seat: Seat;
  readonly hostProxy: Proxy;
  readonly postgres: EmbeddedPostgres;
  readonly random: Random;
  readonly claimTtlMs: number;
}

/** Each returns when it is over. False means that it found nothing to hit, and does not count. */
export const faults = {
  "kill -9": ({ seat }) => seat.end("SIGKILL"),
  SIGTERM: ({ seat }) => seat.end("SIGTERM"),
  "skewed clock": ({ seat, random }) => {
    seat.skewMs = random.pick([-600_000, 600_000]);
    return seat.end("SIGKILL");
  },
  freeze: async ({ seat: { process }, random, claimTtlMs }) => {
    process.signal("SIGSTOP");
    await sleep(random.between(claimTtlMs / 4, claimTtlMs * 1.5));
    process.signal("SIGCONT");
  },
  "Postgres restart": ({ postgres, random }) => postgres.restart(random.pick(["fast", "immediate"])),
  "silent listener": async ({ seat }) => seat.proxy.silenceListeners() > 0,
  partition: async ({ seat, random, claimTtlMs }) => {
    seat.proxy.setDown(true);
    await sleep(random.between(0, claimTtlMs));
    seat.proxy.setDown(false);
  },
  "node's reply lost at COMMIT": ({ seat }) => cutUnderLocks(seat.proxy, "after"),
  "host's reply lost at COMMIT": ({ hostProxy }) => cutUnderLocks(hostProxy, "after"),
  "host's COMMIT lost": ({ hostProxy }) => cutUnderLocks(hostProxy, "before"),
  "reply lost to a claim": ({ seat }) => within(3000, seat.proxy.cutAt(/claim_in_turn/, "after")),
  "node's shared commit lost": ({ seat }) => within(3000, seat.proxy.cutAt(write, "before")),
  "node's reply lost to a shared commit": ({ seat }) => within(3000, seat.proxy.cutAt(write, "after")),
  "node's shared commit arrives late": ({ seat, random }) => deliverLate(seat.proxy, random),
  "host's shared commit lost": ({ hostProxy }) => within(3000, hostProxy.cutAt(write, "before")),
  "host's reply lost to a shared commit": ({ hostProxy }) => within(3000, hostProxy.cutAt(write, "after")),
  "host's shared commit arrives late": ({ hostProxy, random }) => deliverLate(hostProxy, random),
} satisfies Record<string, (target: Target) => Promise<boolean | void>>;

export type Fault = keyof typeof faults;

/** Deals from a shuffled pack, so that even a short run meets every fault. */
export function* dealFaults(random: Random): Generator<Fault, never> {
  for (;;) {
    const pack: Fault[] = [...(Object.keys(faults) as Fault[]), "kill -9", "freeze"];
    while (pack.length > 0) yield* pack.splice(random.between(0, pack.length - 1), 1);
  }
}
