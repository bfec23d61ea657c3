// Exports are kept for good: docs/internals/exports.md has the format. A change of meaning needs a new version.
import * as Schema from "effect/Schema";
import { limits } from "../../../limits.ts";
import { Risk } from "../../../machines/workspace/storage.ts";
import { WorkspaceError } from "../../provider.ts";

/** How every export of this version begins. */
export const signature = "moorline export 1\n";

export const ObjectId = Schema.String.check(Schema.isPattern(/^[\da-f]{40}([\da-f]{24})?$/));

/** Whether a name stays below the directory that it is joined to. */
export function isRelative(path: string): boolean {
  return path.split("/").every((part) => part !== "" && part !== "." && part !== ".." && !part.includes("\0"));
}

/** One character for each byte, which carries a name that is not UTF-8. */
const Latin1 = Schema.String.check(Schema.isPattern(/^[^\u0100-\uffff]+$/), Schema.isMaxLength(limits.lineCharsMax));
const Path = Latin1.check(Schema.makeFilter(isRelative));
const RefName = Path.check(
  Schema.isPattern(/^refs\/[!-~\x80-\xff]+$/),
  Schema.makeFilter((name) => !/[~^:?*[\\]|\.\.|@\{|\/\.|\.lock(\/|$)|\.$/.test(name)),
);
const Mode = Schema.Int.check(Schema.isBetween({ minimum: 0, maximum: 0o7777 }));
const Size = Schema.Int.check(Schema.isGreaterThanOrEqualTo(0));

const Manifest = Schema.Struct({
  kind: Schema.Literal("manifest"),
  objectFormat: Schema.Literals(["sha1", "sha256"]),
  /** The commit whose history is left out. With none, the pack is complete. */
  floor: Schema.NullOr(ObjectId),
  head: Schema.NullOr(ObjectId),
  /** The ref that HEAD is on. */
  headRef: Schema.NullOr(RefName),
  refs: Schema.Array(Schema.Struct({ name: RefName, id: ObjectId, target: Schema.NullOr(RefName) })),
  /** Objects that only reflogs, paused commands and other worktrees name. */
  remembered: Schema.Array(ObjectId),
  /** Submodules that are left out because they are clean and pushed. */
  submodules: Schema.Array(Path),
  /** Where the three areas were, since git's files name each other by path. */
  places: Schema.Struct({ tree: Schema.String, own: Schema.String, common: Schema.String }),
  /** What an inspection found in the sandbox. It can add to a judgement, and never take from one. */
  risks: Schema.Array(Risk),
});
export type Manifest = typeof Manifest.Type;

const Stage = Schema.Struct({
  mode: Schema.Literals(["100644", "100755", "120000", "160000"]),
  id: ObjectId,
  stage: Schema.Literals([0, 1, 2, 3]),
  flags: Schema.Array(Schema.Literals(["assume_unchanged", "skip_worktree", "intent_to_add"])),
});
/** One entry of the index. A path in conflict has several. */
export type Stage = typeof Stage.Type;

/** The work tree, its own git directory, and the repository's. */
const Area = Schema.Literals(["tree", "own", "common"]);
export type Area = typeof Area.Type;

const placed = { area: Area, path: Path };
/** What git made of it. A `clean` file differs from its blob only by a conversion, as of line endings. */
const Standing = Schema.Literals(["changed", "clean", "ignored"]);

const Item = Schema.Union([
  Schema.Struct({ kind: Schema.Literal("directory"), ...placed, mode: Mode }),
  Schema.Struct({
    kind: Schema.Literal("file"),
    ...placed,
    mode: Mode,
    size: Size,
    modifiedMs: Size,
    standing: Standing,
  }),
  Schema.Struct({ kind: Schema.Literal("link"), ...placed, target: Latin1, standing: Standing }),
  Schema.Struct({ kind: Schema.Literals(["pipe", "socket"]), ...placed, mode: Mode }),
  /** Has the bytes of its blob in the index, or of the LFS object that the blob points to. */
  Schema.Struct({ kind: Schema.Literal("tracked"), ...placed, mode: Mode, lfs: Schema.Boolean }),
  /** Is in the index, and not on the disk. */
  Schema.Struct({ kind: Schema.Literal("absent"), ...placed }),
]);
/** Something on the disk. A tracked file that has none is its blob, with mode 644 or 755. */
export type Item = typeof Item.Type;

/** A path at which the index differs from HEAD. With no stages it has been removed. */
const Staged = Schema.Struct({ kind: Schema.Literal("staged"), path: Path, stages: Schema.Array(Stage) });
export type Staged = typeof Staged.Type;

/** In order: the manifest, the pack, what is staged, the items, and the end. */
export const Entry = Schema.Union([Manifest, Schema.Struct({ kind: Schema.Literals(["pack", "end"]) }), Staged, Item]);
export type Entry = typeof Entry.Type;

export type Bytes = AsyncIterable<Uint8Array>;

/** The failure for an export that breaks a rule of the format. `what` is ours, and quotes nothing of the export. */
export function damaged(what: string, cause?: unknown): WorkspaceError {
  return new WorkspaceError("export_damaged", `the export is damaged: ${what}`, { cause });
}

/** A name of the format as text to show. */
export function shown(name: string): string {
  return Buffer.from(name, "latin1").toString();
}

/** Text as a name of the format. */
export function named(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** The place of `path` under `root`, for the file system. */
export function under(root: string, path: string): Buffer {
  return Buffer.from(`${named(root)}/${path}`, "latin1");
}
