import { afterAll, inject } from "vitest";
import { type AnyStateMachine, createMachine } from "xstate";
import { z } from "zod";
import type { Moorline, Options } from "../../src/index.ts";
import { defineKind, type OwnKind } from "../../src/kinds/public.ts";
import { createTestKit, type TestKit } from "../../src/testing/index.ts";
import { sql } from "../supervisor/support.ts";

/** One kit for a whole file. */
export async function sharedKit(options: Partial<Options>): Promise<TestKit> {
  const kit = await createTestKit({ databaseUrl: inject("postgresUrl"), ...options });
  afterAll(() => kit.close());
  return kit;
}

/** A kind as a host without types would write it. */
export function untyped(config: object, more: object = {}, implementations: object = {}): OwnKind {
  const machine: AnyStateMachine = createMachine({ initial: "a", ...config } as never, implementations as never);
  return defineKind({ name: "thing", machine, context: z.looseObject({}), ...more });
}

/** Makes a task and a preview of it, both with this id. */
export async function open(moorline: Moorline, kind: OwnKind, id: string) {
  await moorline.tasks.create({ taskId: id });
  await moorline.create({ kind, id, input: { taskId: id, ref: "v1" } });
  return { kind, id };
}

/** An entity's events, the oldest first. */
export async function eventsOf(moorline: Moorline, target: { kind: OwnKind; id: string }): Promise<string[]> {
  return (await moorline.journal(target)).items.map(({ event }) => event).reverse();
}

/** All that is stored about entities, as text. */
export async function dump(kit: TestKit): Promise<string> {
  const tables = ["entities", "journal", "schedule"].map((table) => `select t::text from @${table} t`);
  return JSON.stringify(await sql(kit, tables.join(" union all ")));
}
