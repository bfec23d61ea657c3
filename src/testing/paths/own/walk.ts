import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import type { EffectCall, OwnKind } from "../../../kinds/core/own.ts";
import type { AnyEvent, Entity } from "../../../machines/core/entity.ts";
import { stateName } from "../../../machines/core/states.ts";
import type { Crash } from "../replay.ts";
import type { Gate, Rig } from "../rig.ts";
import type { Move } from "./model.ts";

/** What the paths of one case share. */
export interface Course {
  readonly rig: Rig;
  readonly kind: OwnKind;
  readonly crash: Crash | null;
  /** The calls that the kind's effects have had, and what they have thrown, since each was last emptied. */
  readonly calls: EffectCall[];
  readonly errors: unknown[];
  now: number;
}

/** One real entity, in a tenant of its own, moved by real commands and the real clock. Its calls wait at gates. */
export class Walk {
  readonly id: string = `path-${randomBytes(6).toString("hex")}`;
  readonly tenant: string = this.id;
  readonly #course: Course;
  readonly #gates = new Set<Gate>();
  readonly #operationIds = new Set<string | undefined>();
  #taskId = "";

  constructor(course: Course) {
    this.#course = course;
    course.rig.tenancies.set(this.tenant, { gates: this.#gates, isIncidental: (kind) => kind !== course.kind.name });
  }

  async create(input: unknown, taskId: string | undefined): Promise<void> {
    const { rig, kind } = this.#course;
    const { id, tenant } = this;
    this.#taskId = taskId ?? "";
    if (taskId !== undefined) await rig.command((api) => api.tasks.create({ taskId }, { tenant }));
    await rig.command((api) => api.create({ kind, id, input }, { tenant }));
  }

  /** The entity as it is stored, once the node has done all that it can. */
  async settled(): Promise<Entity> {
    const { rig, kind } = this.#course;
    await rig.quiet();
    const entity = (await rig.read(this.tenant)).find((row) => row.kind === kind.name);
    assert.ok(entity, "it is no longer stored");
    if ("unreadable" in entity) throw new Error(`it cannot be read: ${entity.why}`);
    return entity;
  }

  /** Makes the real call, if the move has one. Gives the move back with its real result, for `finish`. */
  async begin(move: Move, entity: Entity): Promise<Move> {
    if (move.type === "succeed") return { ...move, event: await this.#call(entity) };
    if (move.unheard) await this.#call(entity);
    return move;
  }

  async finish(move: Move, entity: Entity): Promise<void> {
    const { rig, kind, now } = this.#course;
    const { id, tenant } = this;
    if (move.type === "command") await rig.command((api) => api.send({ kind, id, event: move.event }, { tenant }));
    else if (move.type === "end")
      await rig.command((api) => api.tasks.update({ taskId: this.#taskId, status: move.event.status }, { tenant }));
    else if (move.type === "wait") await rig.setClock((this.#course.now = move.until), move.until - now);
    else this.#gate(entity).answer(move.event);
  }

  /** Has the effect called as the case's crash would, and gives the result of the attempt that counts. */
  async #call(entity: Entity): Promise<AnyEvent> {
    const { rig, crash, calls } = this.#course;
    const first = this.#gate(entity);
    if (crash === "after") await this.#make(first);
    if (crash !== null) {
      if (crash !== "twice") await rig.kill(first.actor);
      await rig.expire(first.actor);
      await rig.quiet();
    }
    const last = crash === null ? first : this.#gate(entity, first);
    const attempts = [crash === "twice" ? this.#make(first) : Promise.resolve(null), this.#make(last)] as const;
    await Promise.allSettled(attempts);
    const [lost, result] = await Promise.all(attempts);
    if (lost !== null) {
      first.answer(lost);
      await Promise.race([rig.ended(first.actor), rig.ended(last.actor)]);
      assert.deepEqual((await this.settled()).pending, entity.pending, "an actor wrote after it had lost its claim");
    }

    const made = calls.splice(0).map(({ operationId, isRepeat }) => ({ operationId, isRepeat }));
    const operationId = made[0]?.operationId;
    const repeats = crash === null ? [false] : crash === "before" ? [true] : [false, true];
    const expected = repeats.map((isRepeat) => ({ operationId, isRepeat }));
    assert.deepEqual(made, expected);
    assert.ok(!this.#operationIds.has(operationId), "a new call had the operation id of an earlier one");
    this.#operationIds.add(operationId);
    return result;
  }

  async #make({ call, make }: Gate): Promise<AnyEvent> {
    const result = await make().catch((error: unknown) => ({ type: "", error }));
    if (result.type === `${call.type}.done`) return result;
    const cause = this.#course.errors[0] ?? (result as { error?: unknown }).error;
    throw new Error(`its effect ${call.type} failed, though the path had not made it: ${String(cause)}`, { cause });
  }

  #gate({ state, pending }: Entity, apartFrom?: Gate): Gate {
    const gate = [...this.#gates].find((one) => one !== apartFrom && one.call.version === pending.call?.version);
    assert.ok(gate, `no actor came to make the call ${pending.call?.type} in ${stateName(state)}`);
    return gate;
  }
}
