import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { type BirpcReturn, createBirpc } from "birpc";

/** A part of the world that outlives every node, and that nodes call over loopback. */
export type Part = "driver" | "provider" | "hooks" | "hosting";

export interface Remote {
  /** A failure comes back as the own fields of its error, which is all that Moorline goes by. */
  call(part: Part, method: string, input: object): Promise<{ value: unknown } | { error: object }>;
}

/** Calls in both directions over a socket, one JSON value a line. */
export function rpcOver<Theirs extends object>(socket: Socket, ours: object): BirpcReturn<Theirs, object> {
  const lines = createInterface({ input: socket.setNoDelay() }).on("error", () => {});
  return createBirpc<Theirs, object>(ours, {
    post: (line: string) => socket.write(`${line}\n`),
    on: (receive) => lines.on("line", receive),
    serialize: JSON.stringify,
    deserialize: JSON.parse,
    timeout: -1,
  });
}

export interface Served {
  readonly port: number;
  close(): Promise<void>;
}

/** Serves a driver, a provider and hooks to node processes. A call goes on even if its caller dies. */
export async function serve(parts: Partial<Record<Part, object>>): Promise<Served> {
  const { signal } = new AbortController();
  const remote: Remote = {
    async call(part, method, input) {
      try {
        const target = parts[part] as Record<string, (input: object, signal: AbortSignal) => unknown>;
        return { value: await target[method]!(part === "driver" ? { ...input, signal } : input, signal) };
      } catch (error) {
        return { error: { ...(error as object) } };
      }
    },
  };
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    rpcOver(socket, remote);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    close: async () => {
      for (const socket of sockets) socket.destroy();
      await once(server.close(), "close");
    },
  };
}
