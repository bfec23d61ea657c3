import { realpath } from "node:fs/promises";
import { join } from "node:path";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { isWithin, textOf, writeDurably } from "../../disk.ts";
import { lfsObjectsIn } from "../../providers/git/export/lfs.ts";
import type { Restored } from "../../providers/git/export/restore.ts";
import type { Given } from "../../providers/git/export/save.ts";
import { gitDirOf } from "../../providers/git/repository.ts";
import { ownLink } from "../../providers/git/storage/links.ts";
import { slotOf } from "../../providers/git/storage/record.ts";
import type { ProviderRequest } from "../../providers/provider.ts";

/** A workspace's places in a sandbox. Each of the first three is a whole directory of the git provider's. */
export async function placesOf(
  home: string,
  request: ProviderRequest,
): Promise<Record<"current" | "draft" | "old" | "lock", string>> {
  const current = join(await realpath(home), ".moorline/workspaces", slotOf(home, request).key);
  return { current, draft: `${current}.new`, old: `${current}.old`, lock: `${current}.lock` };
}

/** The checkout under one of those directories, unless it is gone or is no longer a worktree of its clone. */
export async function checkoutIn(
  directory: string,
  request: ProviderRequest,
  signal: AbortSignal,
): Promise<{ top: string; gitDir: string } | null> {
  const slot = slotOf(directory, request);
  const gitDir = (await ownLink(slot)) === null ? null : await gitDirOf(slot.checkout, signal);
  return gitDir !== null && isWithin(gitDir, directory) ? { top: slot.checkout, gitDir } : null;
}

const Start = Schema.Struct({
  builtAt: Schema.String,
  given: Schema.Struct({ tags: Schema.Record(Schema.String, Schema.String), lfsObjects: Schema.Array(Schema.String) }),
});
/** How a checkout began. Without it, an export only leaves out less. */
type Start = typeof Start.Type;

const StartFile = Schema.fromJsonString(Start);

export async function readStart(directory: string): Promise<Start | null> {
  return Option.getOrNull(Schema.decodeUnknownOption(StartFile)(await textOf(join(directory, "start.json"))));
}

export function writeStart(directory: string, start: Start): Promise<void> {
  return writeDurably(join(directory, "start.json"), Schema.encodeSync(StartFile)(start));
}

/** What came from the remote: the tags and LFS objects of the new clone that no export brought. */
export async function givenBy(
  refs: ReadonlyMap<string, string>,
  commonDir: string,
  restored: Restored | null,
): Promise<Given> {
  return {
    tags: Object.fromEntries([...refs].filter(([name]) => name.startsWith("refs/tags/") && !restored?.refs.has(name))),
    lfsObjects: (await lfsObjectsIn(commonDir)).filter((id) => !restored?.lfsObjects.has(id)),
  };
}
