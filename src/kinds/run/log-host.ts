import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { readPayload } from "../../sql/reads.ts";
import { arg, field, type Key, type Statement } from "../../sql/statement.ts";

const name = "logHost";

/** Of two machines that ask at once, both are told the one that was first. */
const claim: Statement<Key & { host: string }, string> = {
  sql: (s) => `
    insert into ${s}.payloads as p (tenant, kind, id, name, body)
    values (${field("tenant")}, ${field("kind")}, ${field("id")}, '${name}', (${arg}->'host')::text)
    on conflict (tenant, kind, id, name) do update set body = p.body
    returning body as out`,
};

/** The machine that has a run's log and transcript: the one that ran it, or that took its first append. */
export function logHostOf({ tenant, run }: Reader, { id, context }: EntityOf<"run">): Fx<string | null> {
  if (context.spec.execution !== "hosted") return Effect.succeed(context.runner === null ? null : context.host);
  return Effect.map(run(readPayload, { tenant, kind: "run", id, name }), (host) => host as string | null);
}

/** Makes `host` the machine that has a hosted run's log, unless one has it already. Answers which has. */
export function claimLog({ tenant, run }: Reader, id: string, host: string): Fx<string> {
  return run(claim, { tenant, kind: "run", id, host });
}
