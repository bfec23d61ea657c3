import { randomUUID } from "node:crypto";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Config } from "../config.ts";
import type { Driver } from "../drivers/driver.ts";
import type { MoorlineError } from "../errors.ts";
import { type HookName, hookNames } from "../hooks.ts";
import { lane, needs, parseLane } from "../machines/core/lanes.ts";
import { self } from "../process/identity.ts";
import { connectProvider } from "../providers/connect.ts";
import type { ProviderConnection } from "../providers/connection.ts";
import { Database } from "../sql/database.ts";
import { readSettings, type Settings } from "../sql/settings.ts";
import { type Reporter, Troubles } from "../troubles.ts";
import { Slots } from "./slots.ts";

export function isDisabled(settings: Settings, provider: string, tenant: string): boolean {
  return settings[`disabled/${provider}`] === true || settings[`disabled/${provider}/${tenant}`] === true;
}

/** What this process is, what it can do, and what it last heard from the database. */
export class NodeState {
  /** Its process identity, so that a successor on the same machine can prove it dead. */
  readonly id: string = JSON.stringify({ ...self(), instance: randomUUID().slice(0, 8) });
  readonly drivers: ReadonlyMap<string, Driver>;
  readonly providers = new Map<string, ProviderConnection>();
  readonly report: Reporter["report"];
  settings: Settings;
  drained = false;
  /** Called when a plugin declares a new contract. */
  onContract: () => void = () => {};
  readonly #config: Config["Service"];
  readonly #slots = new Map<string, Slots>();
  #clockOffset = 0;

  constructor(config: Config["Service"], settings: Settings, { report }: Reporter) {
    this.report = report;
    this.#config = config;
    this.settings = settings;
    this.drivers = new Map(config.drivers.map((driver) => [driver.name, driver]));
  }

  /** The database's time, carried forward on the monotonic clock. It errs on the early side. */
  now(): number {
    return Math.floor(performance.now() + this.#clockOffset);
  }

  /** The database read its clock between `askedAt` and now. An earlier, better reading stands while it agrees. */
  syncClock(databaseNow: number, askedAt: number): void {
    const least = databaseNow - performance.now();
    if (this.#clockOffset < least || this.#clockOffset > databaseNow + 1 - askedAt) this.#clockOffset = least;
  }

  /** Whether it may begin anything new. */
  isActive(): boolean {
    return !this.drained && this.settings.restoring !== true;
  }

  mayTouchOutside(): boolean {
    return this.isActive() && (!this.#config.copy || this.settings.copiesMayAct === true);
  }

  /** Each need that it serves just now, and how many such calls may be in flight. */
  #caps(): Map<string, number> {
    const { callsPerDriver, hooks } = this.#config;
    const served: string[] = [needs.database];
    if (!this.mayTouchOutside()) return new Map(this.isActive() ? [[needs.database, callsPerDriver]] : []);
    // A hook that it lacks is left to the nodes that have it, unless the host has dropped it and its calls only need ending.
    const isServed = (name: HookName) => hooks?.[name] !== undefined || !this.settings.hooks?.includes(name);
    served.push(needs.runner, ...hookNames.filter(isServed).map(needs.hook));
    for (const name of this.drivers.keys()) served.push(needs.acquire(name), needs.launch(name), needs.release(name));
    for (const [name, provider] of this.providers) {
      served.push(needs.checkout(name), needs.use(name));
      if (this.settings[`disabled/${name}`]) continue;
      served.push(needs.cleanup(name), ...(provider.contract()?.ancestry ? [needs.ancestry(name)] : []));
    }
    return new Map([...served.map((need) => [need, callsPerDriver] as const), [needs.watch, Infinity]]);
  }

  #served = new Map<string, number>();
  #barred: Record<string, string[]> = {};

  /** Works out what it serves from its mode, settings and providers. Says whether that has changed. */
  review(): boolean {
    const before = JSON.stringify([[...this.#served], this.#barred]);
    this.#served = this.#caps();
    this.#barred = {};
    for (const name of Object.keys(this.settings)) {
      const [, provider, tenant] = /^disabled\/([^/]+)\/(.+)$/s.exec(name) ?? [];
      if (provider === undefined || tenant === undefined) continue;
      for (const need of [needs.cleanup(provider), needs.ancestry(provider)]) {
        for (const barred of this.#lanesOf(need)) (this.#barred[barred] ??= []).push(tenant);
      }
    }
    return before !== JSON.stringify([[...this.#served], this.#barred]);
  }

  #lanesOf(need: string): string[] {
    return [lane(need), lane(need, this.#config.host)];
  }

  #slotsOf(need: string): Slots {
    const slots = this.#slots.get(need) ?? new Slots();
    this.#slots.set(need, slots);
    return slots;
  }

  /** What to ask of a claim: the room in each lane, at most `limit`, and who is shut out of it, for good or for now. */
  offer(limit: number): { lanes: Record<string, number>; barred: Record<string, string[]>; isCrowded: boolean } {
    const lanes: Record<string, number> = {};
    const barred = { ...this.#barred };
    let isCrowded = false;
    for (const [need, cap] of this.#served) {
      const slots = this.#slotsOf(need);
      const [room, full] = [slots.room(cap, null), slots.full(cap)];
      isCrowded ||= full.length > 0;
      for (const name of this.#lanesOf(need)) {
        lanes[name] = Math.min(limit, room);
        if (full.length > 0) barred[name] = [...(barred[name] ?? []), ...full];
      }
    }
    return { lanes, barred, isCrowded };
  }

  serves(name: string, tenant: string): boolean {
    const { need, host } = parseLane(name);
    return (
      this.#served.has(need) && (host === null || host === this.#config.host) && !this.#barred[name]?.includes(tenant)
    );
  }

  /** The room in a lane for a tenant, or with null, for one that has no call in it. */
  room(name: string, tenant: string | null): number {
    const { need } = parseLane(name);
    return this.#slotsOf(need).room(this.#served.get(need) ?? 0, tenant);
  }

  slots(name: string): Slots {
    return this.#slotsOf(parseLane(name).need);
  }
}

export class Node extends Context.Service<Node, NodeState>()("moorline/Node") {
  static readonly layer: Layer.Layer<Node, MoorlineError, Config | Database> = Layer.effect(
    Node,
    Effect.gen(function* () {
      const config = yield* Config;
      const { run } = yield* Database;
      const node = new NodeState(config, yield* run(readSettings, null), yield* Troubles);
      yield* Effect.addFinalizer(() =>
        Effect.promise(() => Promise.allSettled(config.drivers.map(async (driver) => driver.whenIdle?.()))),
      );
      for (const provider of config.providers) {
        node.providers.set(provider.name, yield* connectProvider(provider, () => node.onContract()));
      }
      return node;
    }),
  );
}
