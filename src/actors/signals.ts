import { randomUUID } from "node:crypto";
import * as Context from "effect/Context";
import * as Deferred from "effect/Deferred";
import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Layer from "effect/Layer";
import * as PubSub from "effect/PubSub";
import * as Queue from "effect/Queue";
import type * as Scope from "effect/Scope";
import { Config } from "../config.ts";
import { pacing } from "../limits.ts";
import { backoff } from "../machines/core/backoff.ts";
import type { Ref } from "../machines/core/entity.ts";
import { notify } from "../sql/claims.ts";
import { Database } from "../sql/database.ts";
import type { Key } from "../sql/statement.ts";
import { supervised } from "../troubles.ts";
import type { Found } from "./loading.ts";
import { Node } from "./node.ts";
import type { Waiter } from "./waiters.ts";
import { Waiters } from "./waiters.ts";

/** A hint that something may be worth reading. `resync` means that any number of others may have been missed. */
type Signal =
  | { readonly type: "work" | "resync" }
  | { readonly type: "poke"; readonly epoch: number }
  | {
      readonly type: "change";
      readonly tenant: string;
      readonly kind: string;
      readonly id: string;
      readonly status: string;
    };

/** `polling` means that LISTEN does not work on this connection, as behind a transaction pooler. */
type ListenerState = "idle" | "listening" | "down" | "polling";

/** One of an entity's streams is longer. Only its readers hear of that. */
type Grown = { readonly type: "grown" } & Key;

function parse(payload: string): Signal | Grown | null {
  if (payload.startsWith("work")) return { type: "work" };
  if (payload === "resync") return { type: "resync" };
  if (payload.startsWith("poke ")) return { type: "poke", epoch: Number(payload.slice(5)) };
  if (payload.startsWith("grown ")) {
    const [tenant, kind, id] = JSON.parse(payload.slice(6)) as [string, string, string];
    return { type: "grown", tenant, kind, id };
  }
  if (!payload.startsWith("change ")) return null;
  const [tenant, kind, id, status] = JSON.parse(payload.slice(7)) as [string, string, string, string];
  return { type: "change", tenant, kind, id, status };
}

const make = Effect.gen(function* () {
  const { probeAfterMs } = yield* Config;
  const database = yield* Database;
  const node = yield* Node;
  const scope = yield* Effect.scope;
  const me = randomUUID();
  const signals = yield* PubSub.unbounded<Signal>();
  const waiters = new Waiters();
  const readers = new Waiters();
  const emit = (signal: Signal | Grown) => {
    if (signal.type === "grown") return readers.tell(signal, "");
    if (signal.type === "change") waiters.tell(signal, signal.status);
    else if (signal.type === "resync") for (const each of [waiters, readers]) each.tellAll();
    PubSub.publishUnsafe(signals, signal);
  };
  const settled = yield* Deferred.make<void>();
  const owed = Latch.makeUnsafe();
  const sent = Latch.makeUnsafe();
  const echoed = Latch.makeUnsafe();
  let state: ListenerState = "idle";
  let heardAt = 0;
  /** When the notification that the listener is being checked by was sent. */
  let sentAt = 0;
  const expectEcho = (askedAt: number) => {
    if (!sent.isOpen()) sentAt = askedAt;
    sent.openUnsafe();
  };

  const say = (word: string) => database.run(notify, { hint: `${word} ${me}` });
  const hearsEcho = Effect.map(Effect.timeoutOption(echoed.await, pacing.echoMs), ({ _tag }) => _tag === "Some");
  const probe = Effect.suspend(() => {
    echoed.closeUnsafe();
    return Effect.andThen(say("probe"), hearsEcho);
  });
  const silence = Effect.gen(function* () {
    if (probeAfterMs === null) return yield* Effect.never;
    while (node.uptime() < heardAt + probeAfterMs) yield* Effect.sleep(heardAt + probeAfterMs - node.uptime());
  });

  /** A dead listener looks like a quiet system, so it must hear all that we say. Ends when it does not. */
  const verify = Effect.gen(function* () {
    if (!(yield* probe)) return "deaf";
    if (state === "down") yield* Effect.logInfo("listening again");
    state = "listening";
    emit({ type: "resync" });
    yield* Deferred.succeed(settled, undefined);
    for (;;) {
      sent.closeUnsafe();
      const heardSince = Effect.map(Effect.sleep(pacing.echoMs), () => heardAt >= sentAt);
      const alive = yield* Effect.raceFirst(Effect.as(sent.await, heardSince), Effect.as(silence, probe));
      if (!(yield* alive)) return "cut off";
    }
  });

  const connection = Effect.gen(function* () {
    const notifications = yield* database.listen;
    const receive = Effect.map(Queue.takeAll(notifications), (batch) => {
      heardAt = node.uptime();
      for (const { payload } of batch) {
        const signal = payload.endsWith(me) ? null : parse(payload);
        if (signal !== null) emit(signal);
        else if (payload.endsWith(me)) echoed.openUnsafe();
      }
    });
    return yield* Effect.raceFirst(verify, Effect.forever(receive));
  }).pipe(
    Effect.scoped,
    Effect.tapDefect((defect) => Effect.sync(() => node.report(defect, { during: "the listener" }))),
    Effect.catchCause(() => Effect.succeed("lost" as const)),
  );

  const poll = Effect.forever(
    Effect.suspend(() => {
      if (state !== "polling") return Effect.never;
      emit({ type: "resync" });
      return Effect.sleep(pacing.pollMs);
    }),
  );

  const stayConnected = Effect.gen(function* () {
    for (let failures = 1; ; failures++) {
      const ending = yield* Effect.raceFirst(connection, poll);
      const previous: ListenerState = state;
      if (previous === "listening") failures = 1;
      state = ending === "deaf" ? "polling" : "down";
      if (state !== previous) {
        const polling =
          "LISTEN does not work here, as behind a transaction pooler, so this node polls; set listenUrl to a direct connection";
        yield* Effect.logWarning(state === "polling" ? polling : `the listener was ${ending}; reconnecting`);
      }
      yield* Deferred.succeed(settled, undefined);
      // The pool may work though the listener does not.
      if (state === "down") emit({ type: "resync" });
      // A deaf connection is tried again now and then, in case it was only slow.
      if (state === "polling")
        yield* Effect.timeoutOption(poll, backoff(me, failures, pacing.pollMs, pacing.undeliverableMs));
      else yield* Effect.sleep(backoff(me, failures, pacing.firstReconnectMs, pacing.lastReconnectMs));
    }
  });

  const sayWork = Effect.gen(function* () {
    owed.closeUnsafe();
    const askedAt = node.uptime();
    const said = yield* Effect.isSuccess(Effect.tapDefect(say("work"), () => owed.open));
    if (said) expectEcho(askedAt);
    else owed.openUnsafe();
    return said;
  });
  const announcing = Effect.flatMap(Effect.andThen(owed.await, sayWork), (said) =>
    Effect.sleep(said ? pacing.announceMs : pacing.lastReconnectMs),
  );
  yield* Effect.addFinalizer(() =>
    owed.isOpen() ? Effect.ignore(Effect.timeout(say("work"), pacing.echoMs)) : Effect.void,
  );
  yield* Effect.forkScoped(supervised("announcing", announcing));
  const start = yield* Effect.cached(Effect.forkIn(supervised("the listener", stayConnected), scope));

  const flowing = Effect.andThen(Effect.uninterruptible(start), Deferred.await(settled));

  return {
    state: () => state,
    announce: () => void owed.openUnsafe(),
    signature: ` ${me}`,
    expectEcho,
    tellWaiters: (tenant: string, changed: readonly (Ref & { status: string })[], written: readonly Found[]) => {
      for (const { kind, id, status } of changed) waiters.tell({ tenant, kind, id }, status, written);
    },
    subscribe: Effect.fnUntraced(function* (subscriber: (signal: Signal) => void) {
      yield* flowing;
      const subscription = yield* PubSub.subscribe(signals);
      const hear = Effect.map(PubSub.takeAll(subscription), (heard) => heard.forEach(subscriber));
      yield* Effect.forkScoped(supervised("a subscriber", hear), { startImmediately: true });
    }),
    watch: (key: Key, waiter: Waiter) => Effect.andThen(flowing, waiters.add(key, waiter)),
    watchStreams: (key: Key, reader: () => void) => Effect.andThen(flowing, readers.add(key, reader)),
  };
});

/** The one listening connection. It is opened by the first subscriber. */
export class Signals extends Context.Service<
  Signals,
  {
    readonly state: () => ListenerState;
    /** Tells the other nodes that the schedule has changed. Many calls become one notification. */
    readonly announce: () => void;
    /** Ends a notification that this process sends, and does not act on. */
    readonly signature: string;
    /** Says that a notification was sent after this time, by the monotonic clock, so the listener must hear it. */
    readonly expectEcho: (askedAt: number) => void;
    /** Tells this process's waiters of its own commit, with the entities that it knows all about. */
    readonly tellWaiters: (
      tenant: string,
      changed: readonly (Ref & { status: string })[],
      written: readonly Found[],
    ) => void;
    /** Returns once signals are flowing, or are known not to be. Read what you follow after that, not before. */
    readonly subscribe: (subscriber: (signal: Signal) => void) => Effect.Effect<void, never, Scope.Scope>;
    /** The same for the changes to one entity. */
    readonly watch: (key: Key, waiter: Waiter) => Effect.Effect<void, never, Scope.Scope>;
    /** The same for the growth of its streams, which is announced only once the entity is being watched. */
    readonly watchStreams: (key: Key, reader: () => void) => Effect.Effect<void, never, Scope.Scope>;
  }
>()("moorline/Signals") {
  static readonly layer: Layer.Layer<Signals, never, Config | Database | Node> = Layer.effect(Signals, make);
}
