import * as Effect from "effect/Effect";
import { expect, test } from "vitest";
import { type Random, seeded } from "../../chaos/random.ts";
import { runtimeOf } from "../../src/api/promises.ts";
import { Config } from "../../src/config.ts";
import { type Moorline, MoorlineError } from "../../src/index.ts";
import { type AnyEvent, type Entity, keyOf } from "../../src/machines/core/entity.ts";
import type { Lifecycles } from "../../src/machines/core/lifecycle.ts";
import { fromSnapshot } from "../../src/machines/core/snapshot.ts";
import { step } from "../../src/machines/core/step.ts";
import type { TestKit } from "../../src/testing/index.ts";
import { all, type World } from "../../src/testing/paths/world.ts";
import { checkAlways } from "../model/world/promises.ts";
import { type Box, untouched } from "../model/world/state.ts";
import { startKit } from "../support/kit.ts";
import { connect, sql } from "./support.ts";

const tasks = ["a", "b", "c"];

/** Keeps every version of every entity, with the transaction that wrote it. */
const audit = `
  create table @versions (place serial, xid text, kind text, id text, version int, since float8, snapshot json);
  create function @audit() returns trigger language plpgsql as $$ begin
    insert into @versions values (default, pg_current_xact_id(), new.kind, new.id, new.version, new.since_ms, new.snapshot);
    return null;
  end $$;
  create trigger audit after insert or update of version on @entities for each row when (new.version > 0)
  execute function @audit()`;

/** Sends random commands, some in a host's transaction, and notes each run that it is told has been started. */
async function race(node: Moorline, random: Random, started: Map<string, string>): Promise<void> {
  const client = await connect();
  const query = (text: string, json: string) => client.query(text, [json]).then(({ rows }) => rows);
  for (let turn = 0; turn < 15; turn++) {
    const ending = random.pick([null, null, null, null, "commit", "rollback"]);
    const options = ending ? { transaction: { query } } : {};
    const taskId = random.pick(tasks);
    const runId = random.pick(started.size > 0 ? [...started.values()].slice(-6) : ["none"]);
    const start = async (key?: string) => {
      const leases = [{ driver: "fake", policy: random.pick(["ephemeral", "reuse_by_workspace"] as const) }];
      const { runId: id } = await node.runs.start({ taskId, key, leases, sourceId: "app" }, options);
      const name = key === undefined ? id : `${taskId}/${key}`;
      if (ending === "rollback") return;
      expect(started.get(name) ?? id).toBe(id);
      started.set(name, id);
    };
    const command = random.pick<() => Promise<unknown>>([
      () => start(),
      () => start(`key ${random.between(1, 3)}`),
      () => node.runs.complete({ runId, verdict: "done" }, options),
      () => node.runs.fail({ runId, detail: "it gave up" }, options),
      () => node.runs.cancel(runId, options),
      () => node.tasks.update({ taskId, status: random.pick(["in_progress", "in_review", "done"]) }, options),
    ]);
    if (ending) await client.query("begin");
    await command().catch((error: unknown) => {
      if (!(error instanceof MoorlineError && ["not_accepted", "not_found", "conflict"].includes(error.code)))
        throw error;
    });
    if (ending) await client.query(ending);
  }
}

/** The entities that each transaction wrote. One that conflicts with another makes its last write after that has ended. */
async function commitsOf(kit: TestKit, machines: Lifecycles): Promise<Entity[][]> {
  type Row = Parameters<typeof fromSnapshot>[1] & { xid: string };
  const rows = await sql<Row>(kit, "select * from @versions order by max(place) over (partition by xid), place");
  const read = (row: Row) => fromSnapshot(machines[row.kind], row) as Entity;
  return [...Map.groupBy(rows, ({ xid }) => xid).values()].map((written) => written.map(read));
}

/** The model's promises, with the far side as the leases and the workspace describe it. */
function checkPromises(world: World): void {
  const boxes = all(world, "lease").flatMap(({ id, context: { ref, resource } }) =>
    ref !== null && resource === "running" ? [[ref, { lease: id, state: resource, work: [] } satisfies Box]] : [],
  );
  const checkouts = all(world, "workspace").flatMap(({ id, context }) => (context.storage ? [[id, "clean"]] : []));
  const far = { ...untouched, boxes: Object.fromEntries(boxes), checkouts: Object.fromEntries(checkouts) };
  checkAlways({ world, far, line: 0 });
}

/** The outbox is left out, since delivering from it is not journalled. */
const essence = ({ kind, id, state, context, since, pending: { call, timers } }: Entity) =>
  JSON.parse(JSON.stringify({ kind, id, state, context, since, call, timers }));

test.each([1, 2])(
  "three nodes that race commands leave a history that the machines agree with (seed %i)",
  async (seed) => {
    const kit = await startKit();
    await sql(kit, audit);
    const nodes = [kit.moorline, await kit.startNode(), await kit.startNode({ supervise: false })];
    const source = { sourceId: "app", provider: "fake", repository: "app.git", cooldown: 0 };
    await kit.moorline.sources.define({ ...source, mode: "shared_workspace" });
    const started = new Map<string, string>();
    await Promise.all([...nodes, ...nodes].map((node, index) => race(node, seeded(seed, `racer ${index}`), started)));
    await kit.quiet();

    const { lifecycles: machines } = await runtimeOf(kit.moorline).runPromise(Effect.service(Config));
    const journal = await sql<{ kind: string; id: string; version: number; at: number; event: AnyEvent }>(
      kit,
      "select kind, id, version, at_ms::float8 as at, event from @journal order by version",
    );
    const entities = new Map<string, Entity>();
    const world = { machines, entities, now: 0, hooks: [] };
    for (const written of await commitsOf(kit, machines)) {
      for (const stored of written) {
        // What an entity is made from is not journalled, so its replay begins at its first snapshot.
        const before = entities.get(keyOf(stored)) ?? stored;
        const replayed = journal
          .filter((entry) => keyOf(entry) === keyOf(stored))
          .filter(({ version }) => version > before.version && version <= stored.version)
          .reduce(
            (entity, { version, at, event }) =>
              step(machines[stored.kind]!, { ...entity, version: version - 1 }, event, { now: at, hooks: [] }).entity,
            before,
          );
        expect(essence(replayed)).toEqual(essence(stored));
        entities.set(keyOf(stored), stored);
      }
      checkPromises(world);
    }

    expect(started.size).toBeGreaterThan(5);
    expect(new Set(all(world, "run").map(({ id }) => id))).toEqual(new Set(started.values()));
    expect(all(world, "workspace")).toHaveLength(1);
    expect([...entities.values()].flatMap(({ pending }) => pending.outbox)).toEqual([]);
    expect(await sql(kit, "select * from @schedule where coalesce(node, lane, cause) is not null")).toEqual([]);
  },
);
