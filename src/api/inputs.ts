import * as Schema from "effect/Schema";
import { hookNames } from "../hooks.ts";
import { KindName } from "../kinds/core/view.ts";
import { limits } from "../limits.ts";
import { Id, Line } from "../machines/core/text.ts";
import { Disposition } from "../machines/lease/protocol.ts";
import { between, Name, Seen, Tenant, Trimmed } from "../scalars.ts";

const { optional } = Schema;
export const Target = Schema.Struct({
  /** A kind's name, or in the library what `defineKind` returned. */
  kind: KindName,
  /** The entity's id. */
  id: Id,
});
export const Discard = Schema.Struct({
  ...Target.fields,
  seen: Seen,
  /** Calls nobody, and leaves whatever is there where it is. The journal says what that was. */
  writeOff: optional(Schema.Boolean),
});
export const RetireHost = Schema.Struct({
  /** The machine's name, as in the `host` option. */
  host: Id,
  /** Only lists what would be lost. */
  dryRun: optional(Schema.Boolean),
});
export const DropHook = Schema.Literals(hookNames);
export const Retry = Schema.Struct({
  ...Target.fields,
  /** For a run: what is done with its leases once the export works. */
  disposition: optional(Disposition),
});
export const Reopen = Schema.Struct({
  /** Only a workspace can be reopened. */
  kind: Schema.Literal("workspace"),
  /** The workspace's id. */
  id: Id,
});
const limit = optional(between(1, limits.pageSizeMax));
export const ReadJournal = Schema.Struct({
  ...Target.fields,
  /** The `nextBefore` of the last page. */
  before: optional(between(1, 2 ** 31 - 1)),
  /** Entries in a page. The default is 100. */
  limit,
});

export const List = Schema.Struct({
  /** The kind to list. */
  kind: KindName,
  /** Only those with this status. */
  status: optional(Id),
  /** Only this task's. For runs, monitors and handovers. */
  taskId: optional(Id),
  /** Only ids that begin with this. */
  prefix: optional(Id),
  /** Only what is stuck. */
  stuck: optional(Schema.Boolean),
  /** The `nextCursor` of the last page. */
  cursor: optional(Line),
  /** Items in a page. The default is 50. */
  limit,
});

export const Search = Schema.Struct({
  /** The beginning of an id. Spaces around it are ignored. */
  text: Trimmed,
});

export const WaitFor = Schema.Struct({
  ...Target.fields,
  /** One to wait for, or several. Only a run may go without: the wait is then until it has ended. */
  status: optional(Schema.Union([Id, Schema.NonEmptyArray(Id)])),
});

export const EnableProvider = Schema.Struct({
  /** The provider's name. */
  provider: Name,
  /** While false, its cleanup waits, and new runs that need it are refused. */
  enabled: Schema.Boolean,
  /** Without it, the change is for every tenant. */
  forTenant: optional(Tenant),
});

export const Reconcile = Schema.Struct({
  /** Kinds to leave alone, if this process is not supervising. */
  except: optional(Schema.Array(KindName)),
});
export const Collect = Schema.Struct({
  /** Only says what would be removed. */
  dryRun: optional(Schema.Boolean),
  /** Also delete the disposable paths of each workspace that is kept. */
  reclaim: optional(Schema.Boolean),
});

export const Create = Schema.Struct({
  ...Target.fields,
  /** The machine's `input`. */
  input: optional(Schema.Unknown),
});
export const Send = Schema.Struct({
  ...Target.fields,
  /** The machine's event, with any other fields. */
  event: Schema.StructWithRest(
    Schema.Struct({
      /** The event's name. */
      type: Id,
    }),
    [Schema.Record(Schema.String, Schema.Unknown)],
  ),
  seen: Seen,
});
