import * as Effect from "effect/Effect";
import * as Scope from "effect/Scope";
import type { Key } from "../sql/statement.ts";
import type { Found } from "./loading.ts";

/** Told an entity's new status, or with null, that changes may have been missed. A local commit also says what it wrote. */
export type Waiter = (status: string | null, written?: readonly Found[]) => void;

export const fullKey = ({ tenant, kind, id }: Key): string => `${tenant}\0${kind}\0${id}`;

/** Who waits for which entity, so that a change reaches its own waiters and looks at no others. */
export class Waiters {
  readonly #byEntity = new Map<string, Set<Waiter>>();

  add(key: Key, waiter: Waiter): Effect.Effect<void, never, Scope.Scope> {
    const name = fullKey(key);
    const add = Effect.sync(() => void this.#byEntity.set(name, (this.#byEntity.get(name) ?? new Set()).add(waiter)));
    return Effect.acquireRelease(add, () =>
      Effect.sync(() => {
        const waiters = this.#byEntity.get(name);
        if (waiters?.delete(waiter) && waiters.size === 0) this.#byEntity.delete(name);
      }),
    );
  }

  tell(key: Key, status: string, written?: readonly Found[]): void {
    if (this.#byEntity.size === 0) return;
    for (const waiter of this.#byEntity.get(fullKey(key)) ?? []) waiter(status, written);
  }

  tellAll(): void {
    for (const waiters of this.#byEntity.values()) for (const waiter of waiters) waiter(null);
  }
}
