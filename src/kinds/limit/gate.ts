import * as Effect from "effect/Effect";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import { type Fx, refusal } from "../../errors.ts";
import type { Entity, Message } from "../../machines/core/entity.ts";
import type { Kind } from "../../machines/core/protocols.ts";
import { sharedTenant } from "../../machines/limit/protocol.ts";
import { holdTheDoor } from "../../sql/routines/lines.ts";
import { writeSetting } from "../../sql/settings.ts";
import type { CallOptions } from "../../sql/transaction.ts";
import { isAnyOtherFiled } from "./statements.ts";

/** Every node's admissions would wait for a host's transaction, so what tenants share is changed only in one of ours. */
export function requireOwnTransaction(options: CallOptions | undefined, what: string): Fx<void> {
  return options?.transaction
    ? Effect.fail(refusal("invalid_input", `transaction: ${what} cannot be changed in yours, so leave it out`))
    : Effect.void;
}

export function requireNoTenant(tenant: string, what: string): Fx<void> {
  return tenant === sharedTenant
    ? Effect.void
    : Effect.fail(refusal("invalid_input", `tenant: ${what} is for all tenants, so leave it out`));
}

/**
 * Changes a limit or a pool, each of which is filed under the name of its gate. The gate stands for as long as anything
 * is. No round of admission is under way meanwhile, so the change binds from its commit on.
 */
export const changeGated: (unit: UnitOfWork, kind: Kind, id: string, message: () => Fx<Message>) => Fx<void> =
  Effect.fnUntraced(function* (unit, kind, id, message) {
    const gateOf = (entity: Entity | null) => (entity && unit.lifecycles[kind]?.lookup?.(entity)) ?? null;
    yield* unit.run(holdTheDoor, null);
    const was = gateOf(yield* unit.find(kind, id, true));
    yield* unit.send(yield* message());
    const is = gateOf(yield* unit.get(kind, id));
    if (is !== null) yield* unit.run(writeSetting, { name: `gate/${is}`, value: true, wake: true });
    if (was !== null && was !== is && !(yield* unit.run(isAnyOtherFiled, { tenant: unit.tenant, kind, id, key: was })))
      yield* unit.run(writeSetting, { name: `gate/${was}`, value: null, wake: true });
  });
