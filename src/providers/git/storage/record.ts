import { join } from "node:path";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { deleteFile, namesIn, textOf, writeDurably } from "../../../disk.ts";
import { digest } from "../../../machines/core/digest.ts";
import type { ProviderRequest } from "../../provider.ts";

/**
 * A regular file that was copied in. `path` is relative both to the checkout and to the original's, which is at the
 * record's `location ?? repository`. The original may since have changed or gone, which leaves this the only copy.
 */
const Copy = Schema.Struct({
  path: Schema.String,
  /** The SHA-256 of its bytes as they were copied, in hex. */
  digest: Schema.String,
});
export type Copy = typeof Copy.Type;

const WorkspaceRecord = Schema.Struct({
  state: Schema.Literals(["creating", "ready", "removing", "removed"]),
  generation: Schema.Number,
  /** As the source gives it. */
  repository: Schema.String,
  /** Where that repository is, if it has moved since. */
  location: Schema.optionalKey(Schema.String),
  /** The provider's directory when the repository was last found. The first release left it out. */
  directory: Schema.optionalKey(Schema.String),
  commonDir: Schema.String,
  gitDir: Schema.String,
  path: Schema.String,
  /** The strategy is `project_primary`. */
  primary: Schema.Boolean,
  /** The checkout is the repository's own: we did not make it. */
  borrowed: Schema.Boolean,
  branch: Schema.NullOr(Schema.String),
  /** The branch that we created, and so may delete. */
  madeBranch: Schema.NullOr(Schema.String),
  /** The commit to check out: at first where work starts, and after a removal where it had got to. */
  head: Schema.String,
  baseRef: Schema.String,
  baseCommit: Schema.String,
  rebuiltAt: Schema.optionalKey(Schema.Finite),
  /** What the branch was set to follow. */
  upstream: Schema.optionalKey(Schema.Struct({ remote: Schema.String, merge: Schema.String })),
  copies: Schema.optionalKey(Schema.Array(Copy)),
  /** What a person should know of how the checkout was last made. */
  notes: Schema.optionalKey(Schema.Array(Schema.String)),
});

/** What we know of one workspace. It is written before each step, and outlives the checkout to refuse stale requests. */
export type WorkspaceRecord = typeof WorkspaceRecord.Type;

const Tombstone = Schema.Struct({ state: Schema.Literal("discarded"), generation: Schema.Number });

/** A record, or the tombstone of a workspace that was discarded without one, which only refuses stale requests. */
export type Stored = WorkspaceRecord | typeof Tombstone.Type;

const RecordFile = Schema.fromJsonString(Schema.Union([WorkspaceRecord, Tombstone]));

/** The record in `stored`, if it is one. */
export function recordIn(stored: Stored | null): WorkspaceRecord | null {
  return stored?.state === "discarded" ? null : stored;
}

/** A damaged record counts as none. */
async function readRecord(file: string): Promise<Stored | null> {
  return Option.getOrNull(Schema.decodeUnknownOption(RecordFile)(await textOf(file)));
}

/** The records of every workspace under the provider's directory. */
export async function* recordsUnder(directory: string): AsyncGenerator<WorkspaceRecord> {
  for (const name of await namesIn(join(directory, "records"))) {
    const record = name.endsWith(".json") ? recordIn(await readRecord(join(directory, "records", name))) : null;
    if (record !== null) yield record;
  }
}

/** A workspace's places under the provider's directory. */
export interface Slot {
  /** Safe in a file name and in a ref name, and different for each tenant. */
  readonly key: string;
  readonly binding: string;
  readonly directory: string;
  readonly checkout: string;
  /** A checkout is built here and deleted from here, so at its own path it is always whole. */
  readonly staging: string;
  readonly lock: string;
  /** The ref that holds a removed workspace's last commit, for when it is reopened. */
  readonly keepsake: string;
  /** The branch of a workspace that names neither one nor a task. */
  readonly ownBranch: string;
  read(): Promise<Stored | null>;
  write<A extends Stored>(record: A): Promise<A>;
  forget(): Promise<void>;
}

/** The slot of the workspace that a request is about. */
export function slotOf(directory: string, { tenant, workspace }: Pick<ProviderRequest, "tenant" | "workspace">): Slot {
  const readable = workspace.replace(/[^\w-]|^-/g, "_").slice(0, 48);
  const key = `${readable}-${digest([tenant, workspace]).slice(0, 12)}`;
  const file = join(directory, "records", `${key}.json`);
  return {
    key,
    binding: `git:${key}`,
    directory,
    checkout: join(directory, "checkouts", key),
    staging: join(directory, "staging", key),
    lock: join(directory, "locks", key),
    keepsake: `refs/moorline/${key}`,
    ownBranch: `moorline/${key}`,
    read: () => readRecord(file),
    forget: () => deleteFile(file),
    async write(record) {
      await writeDurably(file, Schema.encodeSync(RecordFile)(record));
      return record;
    },
  };
}
