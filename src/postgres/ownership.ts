import { randomBytes, randomInt } from "node:crypto";
import { once } from "node:events";
import { mkdir, mkdtemp, readdir, rm, symlink } from "node:fs/promises";
import { createServer } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { self } from "../process/identity.ts";
import { knock } from "../process/sockets.ts";
import { EmbeddedPostgresError } from "./error.ts";

type Release = () => Promise<void>;

const attemptsMax = 4;

/**
 * Makes this process the only owner of a directory. Each contender listens on a socket there and then calls the
 * others'. Unlike a pid file, a socket falls silent with its process, and means the same in every container.
 */
export async function takeOwnership(directory: string): Promise<Release> {
  const owners = join(directory, "owners");
  await mkdir(owners, { recursive: true, mode: 0o700 });
  const scratch = await shortDirectory();
  try {
    const shortcut = join(scratch, "owners");
    await symlink(owners, shortcut);
    for (let attempt = 1; ; attempt++) {
      const outcome = await contend(owners, shortcut);
      if (typeof outcome === "function") return outcome;
      if (attempt === attemptsMax) {
        throw new EmbeddedPostgresError(
          `The database in ${directory} is in use by ${describe(outcome.rival)}; stop that process, or use another data directory.`,
        );
      }
      // Two that arrive together both step back.
      await sleep(randomInt(50));
    }
  } finally {
    await rm(scratch, { recursive: true });
  }
}

async function contend(owners: string, shortcut: string): Promise<Release | { rival: string }> {
  const name = `${process.pid}-${randomBytes(4).toString("hex")}-${self().host}`;
  const server = createServer((socket) => socket.destroy()).unref();
  await once(server.listen(join(shortcut, name)), "listening");
  const release = async (): Promise<void> => {
    server.close();
    await rm(join(owners, name), { force: true });
  };
  const others = (await readdir(owners)).filter((other) => other !== name);
  for (const other of others) {
    if (await answers(join(shortcut, other))) {
      await release();
      return { rival: other };
    }
  }
  await Promise.all(others.map((other) => rm(join(owners, other), { force: true })));
  return release;
}

/** Whoever is told to stop a process must know if its pid is not one of theirs. */
function describe(owner: string): string {
  const [pid, , host = self().host] = owner.split("-");
  return host === self().host ? `process ${pid}` : `process ${pid} of another container`;
}

/** Whether a process listens on this Unix socket. One too busy to accept counts. */
export async function answers(path: string): Promise<boolean> {
  return (await knock(path)) === "answers";
}

/** What the name of each `shortDirectory` starts with. TMPDIR is passed over: it may be too long for a socket. */
export const shortPrefix = "/tmp/moorline-socket-";

/** A new private directory with a path short enough for sockets. */
export function shortDirectory(): Promise<string> {
  return mkdtemp(shortPrefix);
}
