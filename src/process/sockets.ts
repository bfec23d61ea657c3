import { once } from "node:events";
import { statfsSync } from "node:fs";
import { mkdtemp, open, rename, rm, symlink } from "node:fs/promises";
import { connect, createServer, type Server } from "node:net";
import { basename, dirname, join, resolve } from "node:path";
import { limits } from "../limits.ts";
import type { ProcessIdentity } from "../machines/run/runner.ts";
import { hasCode, orNull } from "./errors.ts";
import { isFromThisBoot } from "./identity.ts";

/** What `statfs` calls ext4, XFS, Btrfs, ZFS and F2FS. Only one kernel at a time has one of these mounted. */
const localFileSystems = new Set([0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0xf2f52010]);

/** Whether a process listens on a Unix socket. Unlike a pid, that means the same in every container. */
export async function knock(path: string): Promise<"answers" | "refuses" | "missing" | "unknown"> {
  try {
    await withShortPath(path, (short) => {
      const socket = connect(short);
      return once(socket, "connect").finally(() => socket.destroy());
    });
    return "answers";
  } catch (error) {
    // It is there, and too busy to accept.
    if (hasCode(error, "EAGAIN")) return "answers";
    if (hasCode(error, "ECONNREFUSED")) return "refuses";
    return hasCode(error, "ENOENT", "ENOTDIR") ? "missing" : "unknown";
  }
}

/** Whether a socket of `owner` in `directory` would answer us if it lived. On a network disk, another machine's never does. */
export function isWithinEarshot(directory: string, owner: ProcessIdentity): boolean {
  return isFromThisBoot(owner) || localFileSystems.has(orNull(() => statfsSync(directory).type) ?? 0);
}

/** A socket for children to inherit. It answers until the last process that has it has closed it, or died. */
export interface Witness {
  readonly descriptor: number;
  readonly close: () => void;
}

/** Makes a witness at `path`, in place of any earlier one. */
export async function openWitness(path: string): Promise<Witness> {
  const server = createServer((socket) => socket.destroy()).unref();
  // Closing a server removes the name that it was bound to, and ours must outlast that.
  const draft = `${path}.new`;
  await rm(draft, { force: true });
  await withShortPath(draft, (short) => once(server.listen(short), "listening"));
  await rename(draft, path);
  // Node has no public way to hand a listening socket to a program that is not Node.
  const { fd } = (server as Server & { _handle: { fd: number } })._handle;
  return { descriptor: fd, close: () => void server.close() };
}

/** A socket's address is limited in length, so a long one is reached through a link that lasts as long as `use`. */
export async function withShortPath(path: string, use: (path: string) => Promise<unknown>): Promise<unknown> {
  if (Buffer.byteLength(path) <= limits.socketPathBytesMax) return use(path);
  if (process.platform === "linux") {
    // This link takes no room on a disk that may be full.
    const directory = await open(dirname(path));
    return use(`/proc/self/fd/${directory.fd}/${basename(path)}`).finally(() => directory.close());
  }
  // Not TMPDIR, which may be long itself.
  const scratch = await mkdtemp("/tmp/moorline-");
  try {
    await symlink(resolve(dirname(path)), join(scratch, "to"));
    return await use(join(scratch, "to", basename(path)));
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
