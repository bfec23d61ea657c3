import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { MoorlineError } from "../../errors.ts";
import { lifecycles } from "../../kinds/index.ts";
import { canonical } from "../../machines/core/digest.ts";
import { type AnyEvent, type Entity, keyOf } from "../../machines/core/entity.ts";
import type { Unreadable } from "../../machines/core/snapshot.ts";
import { stateName } from "../../machines/core/states.ts";
import { FarSide, type Integration } from "./far-side.ts";
import { isWriteOff, type Path } from "./graph.ts";
import { gatesOf, isIncidental, type Move, movesOf, play } from "./moves.ts";
import type { Gate, Rig, Tenancy } from "./rig.ts";
import type { SharedClock } from "./shared-clock.ts";
import { find, type World } from "./world.ts";

/** Where the actor dies at each call. With `twice` it only loses its claim, and answers beside its successor. */
export const crashes = ["before", "after", "twice"] as const;
export type Crash = (typeof crashes)[number];

/** The effects whose real handlers run, and the operation that each must ask of the far side. The rest are scripted. */
const operations: Readonly<Record<string, string | null>> = {
  "lease.acquire": "acquire",
  "lease.resume": "resume",
  "lease.stop": "stop",
  "lease.destroy": "destroy",
  "sweep.list": "list",
  "sweep.destroy": "destroy",
  "errand.perform": "onRunEnded",
  "workspace.prepare": "prepare",
  "workspace.finalize": "finalize",
  "workspace.assess": "inspect",
  "workspace.approve": "approveRemoval",
  "workspace.remove": "remove",
  "run.arbitrate": "arbiter",
};

/** All of an entity but its version, which also rises when an actor lets go. */
function essence(entity: Entity | Unreadable): [string, unknown] {
  if ("unreadable" in entity) return [keyOf(entity), entity];
  const { state, context, since, pending } = entity;
  const call = pending.call && { ...pending.call, version: undefined };
  return [keyOf(entity), { state, context, since, ...pending, call }];
}

const portrait = (entities: Iterable<Entity | Unreadable>) =>
  canonical(Object.fromEntries(Array.from(entities, essence)));

/** Takes one path through the real actors, with the pure machines beside them, and compares the two at every step. */
export class Replay {
  readonly #tenant = `path-${randomBytes(6).toString("hex")}`;
  readonly #rig: Rig;
  readonly #clock: SharedClock;
  readonly #path: Path;
  readonly #crash: Crash | null;
  readonly #tenancy: Required<Tenancy>;
  #world: World;
  #stored: (Entity | Unreadable)[] = [];
  /** A write-off deletes nothing, so its resource may outlast the lease. */
  #writtenOff = false;

  constructor(rig: Rig, clock: SharedClock, integration: Integration, path: Path, crash: Crash | null) {
    this.#rig = rig;
    this.#clock = clock;
    this.#path = path;
    this.#crash = crash;
    this.#world = {
      machines: lifecycles,
      now: clock.now,
      hooks: rig.hooks,
      gates: gatesOf(path.scene),
      entities: new Map(),
    };
    const far = new FarSide(integration, this.#tenant);
    this.#tenancy = { far, gates: new Set(), isIncidental: (kind) => isIncidental(path.scene, kind) };
  }

  async run(): Promise<void> {
    const { far } = this.#tenancy;
    const taken: string[] = [];
    this.#rig.tenancies.set(this.#tenant, this.#tenancy);
    try {
      for (const { label, state } of this.#path.steps) {
        taken.push(`${label} -> ${state}`);
        await this.#step(label, state);
      }
      const lease = find(this.#world, "lease", this.#path.scene.id);
      if (lease?.state === "destroyed" && lease.context.ref !== null && !this.#writtenOff)
        await far.requireGone(lease.context.ref);
    } catch (error) {
      const problem = error instanceof Error ? error.message : String(error);
      throw new Error(`${problem}\nThe path so far:\n  ${taken.join("\n  ")}`, { cause: far.error ?? error });
    } finally {
      await this.#rig.vacate(this.#tenant);
      await far.cleanUp();
    }
  }

  async #step(label: string, state: string): Promise<void> {
    const { scene } = this.#path;
    let move = movesOf(scene, this.#world, this.#crash !== null).find((candidate) => candidate.label === label);
    assert.ok(move, `"${label}" cannot happen here`);
    let refusal: string | null = null;
    if (move.type === "answer") move = { ...move, event: await this.#answer(move) };
    else if (move.type === "command") refusal = await this.#send(move);
    else {
      await this.#clock.reach(move.until);
      for (const { actor } of this.#tenancy.gates) actor.poke();
    }

    this.#writtenOff ||= refusal === null && isWriteOff(move);
    const expected = play(scene, this.#world, move);
    this.#world = expected.world;
    assert.equal(refusal, expected.refusal, `the command's refusal was ${refusal}, not ${expected.refusal}`);
    const wanted = portrait(this.#world.entities.values());
    await this.#eventually(async () => portrait((this.#stored = await this.#rig.read(this.#tenant))) === wanted);
    assert.deepEqual(JSON.parse(portrait(this.#stored)), JSON.parse(wanted));
    const reached = stateName(this.#world.entities.get(keyOf(scene))?.state ?? "");
    assert.equal(reached, state, `the ${scene.kind} is in ${reached}`);
    assert.deepEqual(this.#tenancy.far.calls, [], "a call was made that no step asked for");
  }

  async #send({ messages }: Move & { type: "command" }): Promise<string | null> {
    for (const { event } of messages) if ("ref" in event) this.#tenancy.far.renew(String(event.ref));
    return this.#rig.send(this.#tenant, messages).then(
      () => null,
      (error: unknown) => (error instanceof MoorlineError ? error.code : Promise.reject(error)),
    );
  }

  async #answer({ entity, outcome, event }: Move & { type: "answer" }): Promise<AnyEvent> {
    const { far } = this.#tenancy;
    const crash = this.#crash;
    const operation = outcome === "is unsound" ? undefined : operations[`${entity.kind}.${entity.pending.call?.type}`];
    const make = async (gate: Gate) => (operation === undefined ? event : gate.make());
    far.outcome = outcome;
    far.error = undefined;

    let gate = await this.#gate(entity);
    const first = gate;
    const lost = crash === "after" || crash === "twice" ? await make(first) : null;
    if (crash !== null) {
      if (crash !== "twice") await this.#rig.kill(first.actor);
      await this.#rig.expire(first.actor);
      gate = await this.#gate(entity, first);
      assert.equal(
        gate.actor.claim.interrupted,
        "crash",
        "the next actor was not told that the call may have been made",
      );
    }
    const result = await make(gate);
    if (crash === "twice" && lost !== null) {
      const before = portrait(this.#stored);
      first.answer(lost);
      await Promise.race([this.#rig.ended(first.actor), this.#rig.ended(gate.actor)]);
      assert.ok(portrait(await this.#rig.read(this.#tenant)) === before, "an actor wrote after it had lost its claim");
    }

    assert.equal(result.type, event.type, `the call's result was ${JSON.stringify(result)}, not ${event.type}`);
    const calls = far.calls.splice(0);
    // A first attempt that finds no need for its call makes none.
    const most = !operation || event.type === "prepare.starting" ? 0 : lost === null ? 1 : 2;
    const count = lost?.type === "prepare.starting" ? most - 1 : most;
    const repeats = Array.from({ length: count }, () => ({ operation, operationId: calls[0]?.operationId }));
    assert.deepEqual(calls, repeats);
    gate.answer(result);
    return result;
  }

  /** The actor that is about to make the entity's stored call, once it has seen the entity's latest version. */
  async #gate(entity: Entity, apartFrom?: Gate): Promise<Gate> {
    const { version, pending } = this.#stored.find((row) => keyOf(row) === keyOf(entity)) as Entity;
    const look = () =>
      [...this.#tenancy.gates].find(
        (gate) =>
          gate !== apartFrom &&
          keyOf(gate.actor.claim) === keyOf(entity) &&
          gate.call.version === pending.call?.version &&
          gate.actor.version >= version,
      );
    const nudge = () =>
      this.#tenancy.gates.forEach((gate) => gate !== apartFrom && gate.actor.version < version && gate.actor.poke());
    nudge();
    await this.#eventually(async () => look() !== undefined);
    const gate = look();
    assert.ok(gate, `no actor came to make the call ${pending.call?.type}`);
    return gate;
  }

  /** Looks a few times, since waiting for the whole node is slow. But only a quiet node's answer counts as a no. */
  async #eventually(holds: () => Promise<boolean>): Promise<void> {
    for (let pauseMs = 2; pauseMs < 2000; pauseMs *= 1.5) {
      if (await holds()) return;
      await sleep(pauseMs);
    }
    await this.#rig.quiet();
    await holds();
  }
}
