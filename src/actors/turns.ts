import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Semaphore from "effect/Semaphore";

/**
 * Keeps this process's own steps from racing one another. A step that has read what another is writing would only be
 * refused, so it waits for that write instead, in a queue for the entity, and is then decided again.
 */
export class Turns {
  /** For each entity that is being written, that write. Its latch is made by the first to wait for it. */
  readonly #writing = new Map<string, { answered: Latch.Latch | null }>();
  readonly #queues = new Map<string, { readonly turn: Semaphore.Semaphore; waiting: number }>();

  /** An entity among these that the step must wait for. One that has its turn jumps every queue. */
  obstacle(keys: readonly string[], hasTurn: boolean): string | undefined {
    return keys.find((key) => this.#writing.has(key) || (!hasTurn && this.#queues.has(key)));
  }

  /** Returns the means to say that the write has been answered. */
  write(keys: readonly string[]): () => void {
    const write = { answered: null as Latch.Latch | null };
    for (const key of keys) this.#writing.set(key, write);
    return () => {
      for (const key of keys) this.#writing.delete(key);
      write.answered?.openUnsafe();
    };
  }

  inTurn<A, E>(key: string, step: Effect.Effect<A, E>): Effect.Effect<A, E> {
    return Effect.acquireUseRelease(
      Effect.sync(() => {
        const queue = this.#queues.get(key) ?? { turn: Semaphore.makeUnsafe(1), waiting: 0 };
        this.#queues.set(key, queue);
        queue.waiting++;
        return queue;
      }),
      ({ turn }) =>
        turn.withPermit(
          Effect.andThen(
            Effect.suspend(() => {
              const write = this.#writing.get(key);
              return write === undefined ? Effect.void : (write.answered ??= Latch.makeUnsafe()).await;
            }),
            step,
          ),
        ),
      (queue) =>
        Effect.sync(() => {
          if (--queue.waiting === 0) this.#queues.delete(key);
        }),
    );
  }
}
