import { setTimeout as sleep } from "node:timers/promises";
import { orNull as unlessGone } from "../src/process/errors.ts";
import type { RemoteDriver, RemoteSandbox } from "../test/support/remote-driver.ts";
import type { Cluster } from "./cluster.ts";
import { cutUnderLocks, deliverLate, within, write } from "./commit-faults.ts";
import type { Proxy } from "./proxy.ts";
import type { Random } from "./random.ts";
import type { Seat } from "./seat.ts";

export interface Target {
  readonly seat: Seat;
  readonly hostProxy: Proxy;
  readonly postgres: Cluster;
  readonly remote: RemoteDriver;
  readonly random: Random;
  readonly claimTtlMs: number;
}

/** The sandboxes that are running, once there is one, or none after a while. */
async function atWork(remote: RemoteDriver): Promise<RemoteSandbox[]> {
  for (let tries = 0; ; tries++, await sleep(100)) {
    const running = remote.sandboxes().filter(({ state }) => state === "running");
    if (running.length > 0 || tries === 30) return running;
  }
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
  "Postgres failover": ({ postgres, random }) => postgres.failOver(random.between(0, 2000)),
  "node replaced": ({ seat }) => seat.replace(),
  "exec streams cut": async ({ remote }) => {
    const busy = await atWork(remote);
    for (const sandbox of busy) unlessGone(() => sandbox.cut());
    return busy.length > 0;
  },
  "sandboxes unreachable": async ({ remote, random, claimTtlMs }) => {
    const busy = await atWork(remote);
    for (const sandbox of busy) unlessGone(() => sandbox.trouble("unreachable"));
    await sleep(random.between(0, claimTtlMs));
    for (const sandbox of busy) unlessGone(() => sandbox.trouble(null));
    return busy.length > 0;
  },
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

/** Those that the release survives. */
export const plainFaults: readonly Fault[] = ["kill -9", "SIGTERM", "freeze", "partition", "Postgres restart"];
export const allFaults: readonly Fault[] = [
  ...(Object.keys(faults) as Fault[]),
  "kill -9",
  "freeze",
  "node replaced",
  "node replaced",
];

/** Deals from a shuffled pack, so that even a short run meets every fault. */
export function* dealFaults(cards: readonly Fault[], random: Random): Generator<Fault, never> {
  for (;;) {
    const pack = [...cards];
    while (pack.length > 0) yield* pack.splice(random.between(0, pack.length - 1), 1);
  }
}
