import { randomUUID } from "node:crypto";
import * as Effect from "effect/Effect";
import { inject } from "vitest";
import { runtimeOf } from "../../src/api/promises.ts";
import type { Moorline, Options } from "../../src/index.ts";
import { pacing } from "../../src/limits.ts";
import { Database } from "../../src/sql/database.ts";
import { moveClock } from "../../src/testing/clock.ts";
import { startKit } from "../support/kit.ts";
import { startPgBouncer } from "./pgbouncer.ts";
import { lull, openProxy } from "./support.ts";

export const routes = ["directly", "behind PgBouncer"] as const;
export const sharedCommit = /commit_steps/;

/** A node whose statements pass a proxy, and `other`, which only sends commands and shares no memory with it. */
export async function startSharing(route: (typeof routes)[number], options: Partial<Options> = {}) {
  const direct = inject("postgresUrl");
  const url = route === "directly" ? direct : await startPgBouncer();
  const proxy = await openProxy(url);
  const kit = await startKit({ ...options, databaseUrl: url, listenUrl: direct, supervise: false });
  const node = await kit.startNode({ databaseUrl: proxy.url, supervise: options.supervise ?? false });

  /** Keeps every committer busy, so that the commands given before `release` wait together. */
  const jam = async () => {
    const gate = proxy.gate(sharedCommit);
    const blockers: (() => Promise<unknown>)[] = [];
    while (blockers.length < pacing.committers) {
      const answered = node.tasks.create({ taskId: `blocker ${randomUUID()}` });
      const held = await gate.next();
      blockers.push(() => Promise.all([held.pass(), answered]));
    }
    const untilQueued = async () => {
      for (let sent = -1; sent !== proxy.statements.length; await lull()) sent = proxy.statements.length;
    };
    const release = () => Promise.all(blockers.map((pass) => pass()));
    const open = async () => {
      await untilQueued();
      gate.open();
      await release();
    };
    return { gate, untilQueued, release, open };
  };
  return { kit, proxy, node, other: kit.moorline, url, jam };
}

/** Moves the database's clock, and tells no node. */
export function shiftClock(moorline: Moorline, offsetMs: number): Promise<void> {
  return runtimeOf(moorline).runPromise(
    Effect.flatMap(Effect.service(Database), (database) => moveClock(database, offsetMs, offsetMs)),
  );
}

export async function runsOf(moorline: Moorline, taskId: string): Promise<string[]> {
  return (await moorline.list({ kind: "run", taskId })).items.map(({ id }) => id);
}
