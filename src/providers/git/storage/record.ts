import { join } from "node:path";
import * as Schema from "effect/Schema";
import { textOf, writeDurably } from "../../../disk.ts";
import { digest } from "../../../machines/core/digest.ts";
import type { ProviderRequest } from "../../provider.ts";

const WorkspaceRecord = Schema.Struct({
  state: Schema.Literals(["creating", "ready", "removing", "removed"]),
  generation: Schema.Number,
  repository: Schema.String,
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
});

/** What we know of one workspace. It is written before each step, and outlives the checkout to refuse stale requests. */
export type WorkspaceRecord = typeof WorkspaceRecord.Type;

const RecordFile = Schema.fromJsonString(WorkspaceRecord);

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
  read(): Promise<WorkspaceRecord | null>;
  write(record: WorkspaceRecord): Promise<WorkspaceRecord>;
}

/** The slot of the workspace that a request is about. */
export function slotOf(directory: string, { tenant, workspace }: ProviderRequest): Slot {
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
    async read() {
      const text = await textOf(file);
      return text === null ? null : Schema.decodeUnknownSync(RecordFile)(text);
    },
    async write(record) {
      await writeDurably(file, Schema.encodeSync(RecordFile)(record));
      return record;
    },
  };
}
