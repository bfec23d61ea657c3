import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream/promises";
import { runnerLimits } from "../../limits.ts";
import { sameToken } from "../../runner/state/credential.ts";
import { mcpHeaders, readAll } from "../../runner/state/protocol.ts";
import type { Handlers } from "../calls.ts";
import type { ToolCalls } from "../wire/protocol.ts";

interface Waiting {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly body: Buffer;
}

/**
 * Stands in for a node on the sandbox's loopback, and holds a relay's requests until the node takes them. It hangs up
 * on one that it cannot pass on, and the relay sends that again.
 */
export function toolHandlers(): Handlers<ToolCalls> {
  const queues = new Map<string, Waiting[]>();
  const taken = new Map<number, ServerResponse>();
  let lastId = 0;

  return {
    async "tools.serve"({ token }, { signal, write }) {
      const queue: Waiting[] = [];
      const accept = async (request: IncomingMessage, response: ServerResponse) => {
        const body = await readAll(request, runnerLimits.toolCallBytesMax);
        // A wrong token is most likely that of an earlier listener, which had this port.
        const isOurs = sameToken(request.headers.authorization ?? "", `Bearer ${token}`);
        if (!isOurs || signal.aborted) return void response.destroy();
        queue.push({ request, response, body });
        await write(Uint8Array.of(1)).catch(() => {});
      };
      const server = createServer((request, response) => {
        accept(request, response).catch(() => response.destroy());
      });
      server.maxConnections = runnerLimits.connectionsMax;
      queues.set(token, queue);
      try {
        await once(server.listen(0, "127.0.0.1"), "listening");
        const { port } = server.address() as AddressInfo;
        await write(Uint8Array.of(port >> 8, port & 0xff));
        if (!signal.aborted) await once(signal, "abort");
        return null;
      } finally {
        queues.delete(token);
        server.close();
        for (const { response } of queue) response.destroy();
      }
    },

    async "tools.take"({ token }, { write }) {
      const waiting = queues.get(token)?.shift();
      if (!waiting || waiting.response.destroyed) return null;
      const id = ++lastId;
      taken.set(
        id,
        waiting.response.on("close", () => taken.delete(id)),
      );
      waiting.response.writeProcessing();
      await write(waiting.body);
      return { id, headers: mcpHeaders(waiting.request.headers) };
    },

    async "tools.answer"({ id, status, headers }, { input }) {
      const response = taken.get(id);
      if (response) await pipeline(input, response.writeHead(status, headers));
      return null;
    },
  };
}
