import * as Schema from "effect/Schema";
import { hookNames } from "../hooks.ts";
import { KindName } from "../kinds/core/view.ts";
import { limits } from "../limits.ts";
import { Id, Line } from "../machines/core/text.ts";
import { Disposition } from "../machines/lease/protocol.ts";
import { between, Name, Seen, Tenant, Trimmed } from "../scalars.ts";

const { optional } = Schema;
export const Target = Schema.Struct({ kind: KindName, id: Id });
export const Discard = Schema.Struct({
  ...Target.fields,
  seen: Seen,
  /** Calls nobody, and leaves whatever is there where it is. The journal says what that was. */
  writeOff: optional(Schema.Boolean),
});
export const RetireHost = Schema.Struct({ host: Id, dryRun: optional(Schema.Boolean) });
export const DropHook = Schema.Literals(hookNames);
export const Retry = Schema.Struct({ ...Target.fields, disposition: optional(Disposition) });
export const Reopen = Schema.Struct({ kind: Schema.Literal("workspace"), id: Id });
const limit = optional(between(1, limits.pageSizeMax));
export const ReadJournal = Schema.Struct({ ...Target.fields, before: optional(between(1, 2 ** 31 - 1)), limit });

export const List = Schema.Struct({
  kind: KindName,
  status: optional(Id),
  /** For runs, monitors and handovers. */
  taskId: optional(Id),
  /** Only ids that begin with this. */
  prefix: optional(Id),
  /** Only what is stuck. */
  stuck: optional(Schema.Boolean),
  cursor: optional(Line),
  limit,
});

export const Search = Schema.Struct({ text: Trimmed });

export const WaitFor = Schema.Struct({
  ...Target.fields,
  /** Required, except for a run: without it, the wait is until the run has ended. */
  status: optional(Schema.Union([Id, Schema.NonEmptyArray(Id)])),
});

export const EnableProvider = Schema.Struct({
  provider: Name,
  enabled: Schema.Boolean,
  /** Without it, the change is for every tenant. */
  forTenant: optional(Tenant),
});

export const Reconcile = Schema.Struct({ except: optional(Schema.Array(KindName)) });
export const Collect = Schema.Struct({
  dryRun: optional(Schema.Boolean),
  /** Also delete the disposable paths of each workspace that is kept. */
  reclaim: optional(Schema.Boolean),
});

export const Create = Schema.Struct({ ...Target.fields, input: optional(Schema.Unknown) });
export const Send = Schema.Struct({
  ...Target.fields,
  event: Schema.StructWithRest(Schema.Struct({ type: Id }), [Schema.Record(Schema.String, Schema.Unknown)]),
  seen: Seen,
});
