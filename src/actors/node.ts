import { randomUUID } from "node:crypto";
import * as Clock from "effect/Clock";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Config } from "../config.ts";
import { MoorlineError } from "../errors.ts";
import { pacing } from "../limits.ts";
import type { Moment, Ref } from "../machines/core/entity.ts";
import type { Lifecycle, Lifecycles } from "../machines/core/lifecycle.ts";
import { self } from "../process/identity.ts";
import { Database } from "../sql/database.ts";
import type { Settings } from "../sql/settings.ts";
import { gatesIn, readSettings } from "../sql/settings.ts";
import type { Reporter } from "../troubles.ts";
import { Troubles } from "../troubles.ts";

function rulesIn(settings: Settings): Settings {
  return Object.fromEntries(Object.entries(settings).filter(([name]) => !name.startsWith("follower/"))) as Settings;
}

/** What this process is, and what it last heard from the database. */
export class NodeState {
  /** Its process identity, so that a successor on the same machine can prove it dead. */
  readonly id: string = JSON.stringify({ ...self(), instance: randomUUID().slice(0, 8) });
  readonly lifecycles: Lifecycles;
  readonly report: Reporter["report"];
  settings: Settings;
  /** The settings that decisions depend on. It is the same object for as long as they are the same. */
  rules: Settings;
  drained = false;
  /** Called when what the node can do has changed, as when a plugin declares a new contract. */
  onAbilities: () => void = () => {};
  /** Called when its `rules` have changed. */
  onRules: () => void = () => {};
  readonly #isCopy: boolean;
  readonly #clock: Clock.Clock;
  #gates: Moment["gates"];
  #clockOffset = 0;
  #clockReadAt = -Infinity;

  constructor({ lifecycles, copy }: Config["Service"], settings: Settings, { report }: Reporter, clock: Clock.Clock) {
    this.lifecycles = lifecycles;
    this.report = report;
    this.settings = settings;
    this.rules = rulesIn(settings);
    this.#gates = gatesIn(settings);
    this.#isCopy = copy;
    this.#clock = clock;
  }

  /** For an entity that has been read, or claimed, and so is of a kind that the node knows. */
  lifecycleOf({ kind }: Pick<Ref, "kind">): Lifecycle {
    return this.lifecycles[kind] as Lifecycle;
  }

  /** Milliseconds by the monotonic clock. */
  uptime(): number {
    return Number(this.#clock.monotonicTimeNanosUnsafe()) / 1e6;
  }

  /** The database's time, carried forward on the monotonic clock. It errs on the early side. */
  now(): number {
    return Math.floor(this.uptime() + this.#clockOffset);
  }

  /** What it adds to the monotonic clock to get the database's. */
  clockOffset(): number {
    return this.#clockOffset;
  }

  moment(): Moment {
    return { now: this.now(), hooks: this.settings.hooks ?? [], gates: this.#gates };
  }

  /** The database read its clock between `askedAt` and now. An earlier, better reading stands while it agrees. */
  syncClock(databaseNow: number, askedAt: number): void {
    this.#clockReadAt = askedAt;
    const least = databaseNow - this.uptime();
    if (this.#clockOffset < least || this.#clockOffset > databaseNow + 1 - askedAt) this.#clockOffset = least;
  }

  /** Two clocks drift apart, so a reading is good only for a while. */
  knowsTheTime(): boolean {
    return this.uptime() < this.#clockReadAt + pacing.clockTrustMs;
  }

  forgetTheTime(): void {
    this.#clockReadAt = -Infinity;
  }

  learn(settings: Settings): void {
    this.settings = settings;
    const rules = rulesIn(settings);
    if (JSON.stringify(rules) === JSON.stringify(this.rules)) return;
    this.rules = rules;
    this.#gates = gatesIn(settings);
    this.onRules();
  }

  /** Whether it may begin anything new. */
  isActive(): boolean {
    return !this.drained && this.settings.restoring !== true;
  }

  mayTouchOutside(): boolean {
    return this.isActive() && (!this.#isCopy || this.settings.copiesMayAct === true);
  }
}

export class Node extends Context.Service<Node, NodeState>()("moorline/Node") {
  static readonly layer: Layer.Layer<Node, MoorlineError, Config | Database> = Layer.effect(
    Node,
    Effect.gen(function* () {
      const settings = yield* (yield* Database).run(readSettings, null);
      return new NodeState(yield* Config, settings, yield* Troubles, yield* Clock.Clock);
    }),
  );
}
