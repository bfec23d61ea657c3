import { mkdir, readlink, realpath, stat, symlink } from "node:fs/promises";
import { homedir } from "node:os";
import { basename, dirname, isAbsolute, join } from "node:path";
import type { Config } from "../config.ts";
import { exists, isWithin, namesIn, statOf, textOf, writeDurably } from "../disk.ts";
import { refusal } from "../errors.ts";
import { digest } from "../machines/core/digest.ts";
import { hasCode } from "../process/errors.ts";
import { nearestWith } from "./barrier.ts";

// Node looks for packages in every directory above a file, and nothing stops it. So a data directory in a project keeps
// its work in an annex outside, and has links to it.

export type Layout = Pick<Config["Service"], "dataDir" | "isDataDirNamed" | "host">;

/** The parts of a data directory in which runs work. */
export const workParts = ["sandboxes", "workspaces"] as const;
export type WorkPart = (typeof workParts)[number];

/** Names the data directory that an annex belongs to, which is how a copy is told from a move. */
const ownerFile = (annex: string): string => join(annex, "data-directory");

/** Written once a link to the annex stands. Another host that is given the same path does not take over the work. */
const hostFile = (annex: string): string => join(annex, "host");

function stateDirectory(): string {
  const { XDG_STATE_HOME = "" } = process.env;
  return isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(homedir(), ".local", "state");
}

const realOrNull = (path: string): Promise<string | null> => realpath(path).catch(() => null);

/** The real path of the nearest of `path` and its ancestors that exists. */
export async function nearestReal(path: string): Promise<string> {
  return (await realOrNull(path)) ?? nearestReal(dirname(path));
}

async function linkedAnnex(dataDir: string): Promise<string | null> {
  for (const part of workParts) {
    const target = await readlink(join(dataDir, part)).catch(() => null);
    if (target !== null && isAbsolute(target) && (await exists(ownerFile(dirname(target))))) return dirname(target);
  }
  return null;
}

/** The data directory whose work is in `directory`, if that is an annex. */
export async function ownerOf(directory: string): Promise<string | null> {
  const owner = (await textOf(ownerFile(directory)))?.replace(/\n$/, "");
  const linked = owner ? await linkedAnnex(owner) : null;
  return owner && linked !== null && (await realOrNull(linked)) === (await realOrNull(directory)) ? owner : null;
}

/** The other data directory that still uses this annex, if there is one. */
async function rivalFor(annex: string, dataDir: string): Promise<string | null> {
  const owner = (await textOf(ownerFile(annex)))?.replace(/\n$/, "");
  if (!owner || (await linkedAnnex(owner)) !== annex) return null;
  return (await realOrNull(owner)) === (await realOrNull(dataDir)) ? null : owner;
}

const says = async (file: string, line: string): Promise<boolean> => (await textOf(file)) === `${line}\n`;

async function note(file: string, line: string): Promise<void> {
  if (await says(file, line)) return;
  // Nodes that share a data directory write the same text, and one may find its draft renamed by the other.
  await writeDurably(file, `${line}\n`).catch((error: unknown) => {
    if (!hasCode(error, "ENOENT")) throw error;
  });
}

/** The annex that this data directory had, if its links have gone and no work has been begun in their place. */
export async function lostAnnex({ dataDir, host }: Layout): Promise<string | null> {
  const annexes = join(stateDirectory(), "moorline");
  for (const name of await namesIn(annexes).catch(() => [])) {
    const annex = join(annexes, name);
    const isOurs = async () => (await says(ownerFile(annex), dataDir)) && says(hostFile(annex), host);
    if (await isOurs().catch(() => false)) return (await hasParts(dataDir)) ? null : annex;
  }
  return null;
}

async function hasParts(dataDir: string): Promise<boolean> {
  for (const part of workParts) if (await exists(join(dataDir, part))) return true;
  return false;
}

/** Where this data directory's work belongs, or null if that is in the directory itself. */
export async function annexOf(layout: Layout): Promise<string | null> {
  const { dataDir, isDataDirNamed, host } = layout;
  const known = (await linkedAnnex(dataDir)) ?? (await lostAnnex(layout));
  if (known !== null || isDataDirNamed) return known;
  // A link may have been made since the first look.
  if (await hasParts(dataDir)) return linkedAnnex(dataDir);

  const near = await nearestReal(dataDir);
  const project = await nearestWith(await nearestReal(dirname(dataDir)), ".git", "node_modules", "package.json");
  const state = stateDirectory();
  const nearState = await nearestReal(state);
  if (project === null || isWithin(nearState, project)) return null;
  // On another file system it may last less long, as a container's home does beside a mounted volume.
  if ((await stat(near)).dev !== (await stat(nearState)).dev) return null;

  // Nodes that share a data directory work out the same name.
  const readable = basename(dirname(dataDir)).replaceAll(/[^\w-]/g, "_");
  for (let attempt = 0; ; attempt++) {
    const annex = join(state, "moorline", `${readable.slice(0, 40)}-${digest([dataDir, host, attempt]).slice(0, 12)}`);
    if ((await rivalFor(annex, dataDir)) === null) return annex;
  }
}

/** Makes a part in the annex, unless it is there, and links it into the data directory. */
export async function link({ dataDir, host }: Layout, annex: string, part: WorkPart): Promise<void> {
  await mkdir(join(annex, part), { recursive: true, mode: 0o700 });
  await note(ownerFile(annex), dataDir);
  await symlink(join(annex, part), join(dataDir, part)).catch((error: unknown) => {
    if (!hasCode(error, "EEXIST")) throw error;
  });
  await note(hostFile(annex), host);
}

/** Refuses a data directory whose work is out of reach or is another's. One that has moved tells its annex so. */
export async function checkLinks({ dataDir, host }: Layout): Promise<void> {
  for (const path of workParts.map((part) => join(dataDir, part))) {
    if (!(await statOf(path))?.isSymbolicLink() || (await realOrNull(path)) !== null) continue;
    const missing = `${path} links to ${await readlink(path)}, which is missing`;
    throw refusal("invalid_options", `${missing}; bring that back, or delete the link to go on without its work`);
  }
  const annex = await linkedAnnex(dataDir);
  if (annex === null) return;
  const rival = await rivalFor(annex, dataDir);
  if (rival === null) return note(ownerFile(annex), dataDir).then(() => note(hostFile(annex), host));
  const shared = `${dataDir} and ${rival} both link to the work in ${annex}`;
  throw refusal("invalid_options", `${shared}; delete whichever of the two is the copy, which leaves that work alone`);
}
