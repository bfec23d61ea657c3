// Servers of a test's own, on the node's address, where both the test and its pods reach them.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type NetConnectOpts, type Socket } from "node:net";
import { join } from "node:path";
import type { TestContext } from "vitest";
import { freshDatabase } from "../../support/database.ts";
import { nodeAddress } from "./layout.ts";

type Owner = Pick<TestContext, "onTestFinished">;

/** A port that lasts as long as the test, and the means to end its connections. */
async function serve({ onTestFinished }: Owner, handle: (socket: Socket) => void) {
  const open = new Set<Socket>();
  const server = createServer({ pauseOnConnect: true, noDelay: true }, (socket) => {
    open.add(socket.on("error", () => {}).on("close", () => open.delete(socket)));
    handle(socket);
  });
  await once(server.listen(0, nodeAddress), "listening");
  const cut = (): void => open.forEach((socket) => socket.destroy());
  onTestFinished(() => {
    server.close();
    cut();
  });
  return { port: (server.address() as AddressInfo).port, cut };
}

/** A way to a server that can be made to fail. Later connections get through again. */
export interface Relay {
  readonly port: number;
  /** Closes its connections. */
  cut(): void;
  /** Carries nothing more on them, and tells neither end. */
  silence(): void;
}

export async function relayTo(owner: Owner, target: NetConnectOpts): Promise<Relay> {
  const silencers: Array<() => void> = [];
  const served = await serve(owner, (near) => {
    const far = connect(target).setNoDelay();
    far.on("error", () => near.destroy());
    near.on("close", () => far.destroy());
    near.pipe(far).pipe(near);
    silencers.push(() => [near, far].forEach((socket) => socket.unpipe()));
  });
  return { ...served, silence: () => silencers.splice(0).forEach((silence) => silence()) };
}

/** The URL of a new, empty database. */
export async function databaseForPods(owner: Owner): Promise<string> {
  const { username, hostname, port: socketPort, pathname } = new URL(await freshDatabase());
  const { port } = await relayTo(owner, { path: join(decodeURIComponent(hostname), `.s.PGSQL.${socketPort}`) });
  return `postgresql://${username}@${nodeAddress}:${port}${pathname}`;
}

/** Serves the repositories in a directory for fetching and pushing, each at the result followed by `/NAME`. */
export async function gitServer(owner: Owner, directory: string): Promise<string> {
  const flags = ["--inetd", "--export-all", "--enable=receive-pack", "--log-destination=none"];
  const { port } = await serve(owner, (socket) => {
    const daemon = spawn("git", ["daemon", ...flags, `--base-path=${directory}`], {
      stdio: ["pipe", "pipe", "ignore"],
    });
    socket.pipe(daemon.stdin.on("error", () => {}));
    daemon.stdout.pipe(socket);
    socket.on("close", () => daemon.kill());
  });
  return `git://${nodeAddress}:${port}`;
}
