import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { iso } from "../../scalars.ts";
import { type Rows, withSchedules } from "../../sql/reads.ts";
import { field, type Statement } from "../../sql/statement.ts";

const { String: Text } = Schema;

/** What a run asks a person to allow. Its explanation adds the input and the diff. */
export const Asked = Schema.Struct({ id: Text, title: Text, tool: Text, askedAt: Text, expiresAt: Text });

export function askedBy({ context: { approval } }: EntityOf<"run">): typeof Asked.Type | null {
  if (approval?.answer !== null) return null;
  const { id, title, tool, askedAt, expiresAt } = approval;
  return { id, title, tool, askedAt: iso(askedAt), expiresAt: iso(expiresAt) };
}

const askedAt = "(snapshot#>>'{context,approval,askedAt}')::numeric";

/** The runs that wait for a person, the longest first. Those are stuck and running, so few snapshots are opened. */
export const listAsking: Statement<{ tenant: string; limit: number }, Rows> = {
  sql: (s) =>
    withSchedules(
      s,
      `select * from ${s}.entities
      where (tenant, kind, status) = (${field("tenant")}, 'run', 'running') and status <> '' and stuck
        and ${askedAt} is not null and snapshot#>>'{context,approval,answer}' is null
      order by ${askedAt} limit ${field("limit")}::integer`,
      `${askedAt}, e.id`,
    ),
};
