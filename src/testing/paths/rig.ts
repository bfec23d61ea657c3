import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import * as FiberMap from "effect/FiberMap";
import * as Layer from "effect/Layer";
import * as ManagedRuntime from "effect/ManagedRuntime";
import * as Option from "effect/Option";
import * as References from "effect/References";
import { Actor } from "../../actors/actor.ts";
import type { Claim } from "../../actors/claim.ts";
import { makeGateway } from "../../actors/gateway.ts";
import { Node } from "../../actors/node.ts";
import type { Perform } from "../../actors/performer.ts";
import { Performer, Ushering } from "../../actors/performer.ts";
import { fromRow } from "../../actors/rows.ts";
import { Supervisor } from "../../actors/supervisor.ts";
import { type Api, Moorline, withInternals } from "../../api/service.ts";
import type { Hooks } from "../../hooks.ts";
import type { OwnKind } from "../../kinds/core/own.ts";
import { type AnyEvent, type Call, type Entity, type Message } from "../../machines/core/entity.ts";
import type { Unreadable } from "../../machines/core/snapshot.ts";
import { Database } from "../../sql/database.ts";
import { type Rows, withSchedules } from "../../sql/reads.ts";
import { readSettings, writeSetting } from "../../sql/settings.ts";
import { channelOf, field, type Key, type Statement } from "../../sql/statement.ts";
import { createTestKit } from "../kit.ts";
import type { FarSide } from "./far-side.ts";
import { claimTtlMs, dawn, driverTimeoutMs, host } from "./samples.ts";
import { switchboard } from "./switchboard.ts";

/** A call that an actor is about to make, held until its path lets it go on. */
export interface Gate {
  readonly actor: Actor;
  readonly call: Call;
  /** Runs the real handler. */
  readonly make: () => Promise<AnyEvent>;
  /** Hands the actor a result to store. */
  readonly answer: (event: AnyEvent) => void;
}

/** One path's share of a rig. */
export interface Tenancy {
  /** A host's own kind has none: its effects reach its far side themselves. */
  readonly far?: FarSide;
  readonly gates: Set<Gate>;
  readonly isIncidental: (kind: string) => boolean;
}

/** A real node on real Postgres, whose clock stands still and whose calls wait at gates. Each path has a tenant. */
export interface Rig extends AsyncDisposable {
  readonly hooks: readonly string[];
  readonly tenancies: Map<string, Tenancy>;
  command<A>(use: (api: Api) => Effect.Effect<A, unknown>): Promise<A>;
  send(tenant: string, messages: readonly Message[]): Promise<void>;
  read(tenant: string): Promise<(Entity | Unreadable)[]>;
  raise(gate: string): Promise<void>;
  setClock(to: number, byMs: number): Promise<void>;
  /** Ends an actor as the death of its node would: it writes nothing, and its claim stands. */
  kill(actor: Actor): Promise<void>;
  expire(actor: Actor): Promise<void>;
  ended(actor: Actor): Promise<void>;
  quiet(): Promise<void>;
  vacate(tenant: string): Promise<void>;
}

const ofTenant = `tenant = ${field("tenant")}`;
const readTenant: Statement<{ tenant: string }, Rows> = {
  sql: (s) => withSchedules(s, `select * from ${s}.entities where ${ofTenant}`),
};
const unschedule: Statement<{ tenant: string }, null> = { sql: (s) => `delete from ${s}.schedule where ${ofTenant}` };
const expireClaim: Statement<Key, null> = {
  sql: (s) => `
    update ${s}.schedule set due_ms = ${s}.now_ms() where ${ofTenant} and kind = ${field("kind")} and id = ${field("id")}
    returning 'null' as out, pg_notify(${channelOf(s)}, 'work')::text`,
};

function gated(tenancies: Rig["tenancies"], perform: Perform): Perform {
  return (actor, call) => {
    const { claim } = actor;
    const tenancy = tenancies.get(claim.tenant);
    if (tenancy === undefined) return Effect.never;
    const job = "job" in call.params ? call.params.job : null;
    if (tenancy.isIncidental(claim.kind))
      return job === "clearRunner" ? Effect.succeed({ type: "perform.done" }) : perform(actor, call);
    return Effect.callback((resume) => {
      const gate: Gate = {
        actor,
        call,
        make: () => Effect.runPromise(Effect.provideService(perform(actor, call), References.MinimumLogLevel, "Error")),
        answer: (event) => {
          tenancy.gates.delete(gate);
          resume(Effect.succeed(event));
        },
      };
      tenancy.gates.add(gate);
      return Effect.sync(() => void tenancy.gates.delete(gate));
    });
  };
}

export async function openRig(
  databaseUrl: string | undefined,
  hooks: Hooks,
  hooked: boolean,
  kinds: readonly OwnKind[] = [],
): Promise<Rig> {
  const tenancies: Rig["tenancies"] = new Map();
  const sideOf = (tenant: string) => tenancies.get(tenant)?.far as FarSide;
  const integration = switchboard(sideOf, hooks, hooked);
  const kit = await createTestKit({ databaseUrl, supervise: false, poolSize: 1 });
  const runtime = ManagedRuntime.make(
    withInternals({
      ...kit.options,
      ...integration,
      kinds,
      supervise: true,
      poolSize: 8,
      host,
      callsPerDriver: 100_000,
      claimTtl: claimTtlMs,
      driverTimeout: driverTimeoutMs,
      keepHistory: "forever",
    }).pipe(
      Layer.provide(Layer.succeed(Performer, (perform) => gated(tenancies, perform))),
      Layer.provide(Layer.succeed(Ushering, false)),
      // The node would warn of every failure that a path brings about.
      Layer.provide(Layer.succeed(References.MinimumLogLevel, "Error")),
    ),
  );
  const close = () => runtime.dispose().finally(() => kit.close());
  const services = Effect.all([
    Effect.service(Database),
    Effect.service(Node),
    Effect.service(Supervisor),
    makeGateway,
  ]);
  const [database, node, { running }, gateway] = await runtime.runPromise(services).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  const { schema: s } = database;

  const setClock = async (to: number, byMs: number) => {
    const statements = [
      `lock table ${s}.schedule in exclusive mode`,
      `create or replace function ${s}.now_ms() returns bigint language sql volatile as 'select ${to}::bigint'`,
      `update ${s}.schedule set due_ms = due_ms + ${byMs} where node is not null`,
    ];
    await runtime.runPromise(database.transaction(({ exec }) => Effect.forEach(statements, exec)));
    node.now = () => to;
    await runtime.runPromise(database.transaction(({ exec }) => exec(`notify ${s}, 'work'`)));
  };
  await setClock(dawn, 0);

  const onFiber = ({ claim }: Actor, act: (fiber: Fiber.Fiber<unknown, unknown>) => Effect.Effect<unknown>) => {
    const fiber = running && Option.getOrNull(FiberMap.getUnsafe(running.fibers, claim.epoch));
    return runtime.runPromise(fiber ? Effect.asVoid(act(fiber)) : Effect.void);
  };
  const kill = (actor: Actor) => onFiber(actor, Fiber.interrupt);
  const isGated = (claim: Claim) =>
    [...tenancies.values()].some(({ gates }) => [...gates].some(({ actor }) => actor.claim === claim));
  return {
    tenancies,
    setClock,
    kill,
    hooks: Object.keys(integration.hooks),
    command: (use) => runtime.runPromise(Moorline.use(use)),
    raise: async (gate) => {
      await runtime.runPromise(database.run(writeSetting, { name: `gate/${gate}`, value: true }));
      node.learn(await runtime.runPromise(database.run(readSettings, null)));
    },
    // A unit learns the time as it takes a lock, and a new entity has none to take.
    send: (tenant, messages) =>
      runtime.runPromise(
        gateway.transact({ tenant }, (unit) => Effect.andThen(unit.find("task", "clock"), unit.send(...messages))),
      ),
    read: async (tenant) =>
      (await runtime.runPromise(database.run(readTenant, { tenant }))).rows.map((row) => fromRow(node.lifecycles, row)),
    expire: ({ claim: { tenant, kind, id } }) =>
      runtime.runPromise(Effect.asVoid(database.run(expireClaim, { tenant, kind, id }))),
    ended: (actor) => onFiber(actor, Fiber.await),
    quiet: () => runtime.runPromise(running?.quiet(isGated) ?? Effect.void),
    vacate: async (tenant) => {
      await runtime.runPromise(database.run(unschedule, { tenant }));
      await Promise.all([...(tenancies.get(tenant)?.gates ?? [])].map(({ actor }) => kill(actor)));
    },
    [Symbol.asyncDispose]: close,
  };
}
