import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { open, rename, writeFile } from "node:fs/promises";
import { connect, createServer, type Server } from "node:net";
import { join } from "node:path";
import { deleteFile, makeDirectory, statOf } from "../../../disk.ts";
import { hasCode } from "../../../process/errors.ts";

/**
 * A contender's mark in a lock's directory. It is a socket that its owner listens on, so the kernel says whether the
 * owner lives, in whatever container. Where no socket can be made it is a plain file, and its pid has to do.
 */
export interface Ticket {
  readonly name: string;
  withdraw(): Promise<void>;
}

/** Leaves a ticket that counts until `expiry` at most. Null if another contender got in the way. */
export async function leaveTicket(directory: string, expiry: number): Promise<Ticket | null> {
  const name = `${process.pid}_${expiry}_${randomUUID()}`;
  const path = join(directory, name);
  const server = createServer((caller) => caller.destroy()).unref();
  try {
    await makeDirectory(directory);
    // A socket refuses callers until it listens, so it gets its name only then.
    const listens = process.platform === "linux" && (await listen(server, directory, `${name}~`));
    if (listens) await rename(`${path}~`, path);
    else await writeFile(path, "");
  } catch (error) {
    server.close();
    if (hasCode(error, "ENOENT")) return null;
    throw error;
  }
  return { name, withdraw: () => deleteFile(path).finally(() => server.close()) };
}

/** Whether a ticket's owner may still be at work. The expiry covers one that is frozen, and a pid given to a stranger. */
export async function isLive(directory: string, name: string): Promise<boolean> {
  const [pid = 0, expiry = 0] = name.split("_").map(Number);
  if (!(pid > 0 && expiry > Date.now())) return false;
  try {
    const stats = await statOf(join(directory, name));
    if (!stats?.isSocket()) return stats !== null && process.kill(pid, 0);
    await atAddress(directory, name, async (address) => {
      const socket = connect(address);
      await once(socket, "connect").finally(() => socket.destroy());
    });
    return true;
  } catch (error) {
    return !hasCode(error, "ESRCH", "ECONNREFUSED");
  }
}

/** Whether the file system took a socket. */
async function listen(server: Server, directory: string, name: string): Promise<boolean> {
  return atAddress(directory, name, async (path) => {
    try {
      await once(server.on("error", () => {}).listen({ path, exclusive: true }), "listening");
      return true;
    } catch {
      // Node reports a directory that has just been removed as one that is closed to us. This tells them apart.
      await writeFile(path, "");
      await deleteFile(path);
      return false;
    }
  });
}

/** A socket's address is limited to about 100 bytes, so the directory is named by a descriptor. */
async function atAddress<A>(directory: string, name: string, use: (address: string) => Promise<A>): Promise<A> {
  const handle = await open(directory, "r");
  try {
    return await use(`/proc/self/fd/${handle.fd}/${name}`);
  } finally {
    await handle.close();
  }
}
