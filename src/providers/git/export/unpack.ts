import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { limits } from "../../../limits.ts";
import { listRefs } from "../repository.ts";
import { type Git, lines } from "../run.ts";
import { collect } from "./bytes.ts";
import { openingOf, readExport } from "./container.ts";
import { type Bytes, damaged, type Item, isRelative, type Manifest, type Stage, shown } from "./format.ts";
import { readPointer } from "./lfs.ts";
import { blobsOf, obtainFloor, refused, takePack } from "./objects.ts";
import { applyChange, gitlinkMode, type Index, indexOfCommit, linkMode, settled, writeIndex } from "./staging.ts";
import { usualMode } from "./tree-items.ts";
import { PathTaken } from "./writer.ts";

/** A repository with an empty work tree, and the rules by which an export is written into it. */
export interface Destination {
  readonly git: Git;
  readonly gitDir: string;
  readonly url: string;
  /** Is called once the refs are in place. */
  begin?(manifest: Manifest): Promise<void>;
  /** Whether the index may have this path. Git trusts those that it finds there. */
  admits?(path: string): boolean;
  /** Takes directories, files, links, pipes and sockets: those of the export, and then the tracked ones. */
  put(item: Item, body: Bytes, manifest: Manifest): Promise<void>;
  /** The contents of an LFS object, or null to leave its pointer. */
  lfsObject(id: string, size: number, path: string): Promise<Bytes | null>;
}

/** Writes all of an export to a destination. */
export async function unpack(bytes: Bytes, destination: Destination): Promise<Manifest> {
  const { git, gitDir, url } = destination;
  const parts = readExport(bytes);
  try {
    const { manifest, pack } = await openingOf(parts);
    await obtainFloor(git, url, manifest);
    await takePack(git, pack);
    await setRefs(git, gitDir, manifest).catch(refused("its refs"));
    await destination.begin?.(manifest);
    const index = await indexOfCommit(git, manifest.head);
    const special = new Map<string, Item>();
    for await (const { entry, body } of parts) {
      if (entry.kind === "staged") applyChange(index, entry);
      if (!("area" in entry)) continue;
      if (entry.area === "tree") special.set(entry.path, entry);
      if (entry.kind !== "tracked" && entry.kind !== "absent") await destination.put(entry, body, manifest);
    }
    const isSound = (path: string) => isRelative(path) && destination.admits?.(path) !== false;
    if (![...index.keys()].every(isSound)) throw damaged("it tracks a path that git forbids");
    await putTracked(destination, manifest, index, special);
    // Intent-to-add names the empty blob, which no pack need have.
    const isIntended = [...index.values()].flat().some(({ flags }) => flags.includes("intent_to_add"));
    if (isIntended) await git(["hash-object", "-w", "--stdin"]);
    await writeIndex(gitDir, manifest.objectFormat, index);
    return manifest;
  } catch (error) {
    throw error instanceof PathTaken ? damaged("two of its files have one path", error) : error;
  } finally {
    await parts.return(null);
  }
}

/** Any branch that was there goes, since the export has all of them. Tags stay, unless one is in the way. */
async function setRefs(git: Git, gitDir: string, { head, headRef, refs }: Manifest): Promise<void> {
  const names = refs.map(({ name }) => shown(name));
  const isInTheWay = (old: string) => names.some((name) => name.startsWith(`${old}/`) || old.startsWith(`${name}/`));
  const old = [...(await listRefs(git)).refs.keys()].filter(
    (name) => name.startsWith("refs/heads/") || isInTheWay(name),
  );
  const update = ["update-ref", "--no-deref", "--stdin"];
  await git(update, { input: lines(old.map((name) => `delete ${name}`)) });
  const direct = refs.filter(({ target }) => target === null);
  await git(update, { input: lines(direct.map(({ name, id }) => `update ${name} ${id}`)), encoding: "latin1" });
  for (const { name, target } of refs) if (target !== null) await git(["symbolic-ref", shown(name), shown(target)]);
  if (headRef === null && head === null) throw damaged("it has no HEAD");
  await writeFile(join(gitDir, "HEAD"), headRef === null ? `${head}\n` : `ref: ${headRef}\n`, "latin1");
}

/** Each gets its blob's own bytes, with no filter and no conversion. Any file that had other bytes has an item. */
async function putTracked(destination: Destination, manifest: Manifest, index: Index, special: Map<string, Item>) {
  const wanted: (Stage & { path: string })[] = [];
  for (const path of index.keys()) {
    const stage = settled(index, path);
    const isAsIndexed = (special.get(path)?.kind ?? "tracked") === "tracked";
    if (stage !== undefined && stage.mode !== gitlinkMode && isAsIndexed) wanted.push({ ...stage, path });
  }
  const modifiedMs = Date.now();
  for await (const { of, size, body } of blobsOf(destination.git, wanted)) {
    const item = special.get(of.path);
    const { mode, lfs } = item?.kind === "tracked" ? item : { mode: usualMode(of), lfs: false };
    const common = { area: "tree", path: of.path, standing: "clean" } as const;
    if (of.mode !== linkMode && !lfs) {
      await destination.put({ kind: "file", ...common, mode, size, modifiedMs }, body, manifest);
      continue;
    }
    if (size > limits.lineCharsMax) throw damaged("a link or an LFS pointer is too long");
    const text = await collect(body);
    const pointer = readPointer(text.toString());
    const contents = lfs && pointer !== null ? await destination.lfsObject(pointer.id, pointer.size, of.path) : null;
    const made = lfs
      ? ({ kind: "file", mode, size, modifiedMs } as const)
      : ({ kind: "link", target: text.toString("latin1") } as const);
    await destination.put({ ...made, ...common }, contents ?? once(text), manifest);
  }
}

/** Bytes that are at hand, as a stream. */
async function* once(bytes: Uint8Array): Bytes {
  yield bytes;
}
