import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";
import { createHandler, type Handler, type HandlerOptions, type Moorline, nodeListener } from "../../src/index.ts";

export const token = "operator-token";
export const bearer = (value: string) => ({ authorization: `Bearer ${value}` });

/** Serves a handler on a free loopback port until the test ends. */
export async function listen(handler: Handler) {
  const server = createServer(nodeListener(handler));
  const stop = () => server.close().closeAllConnections();
  onTestFinished(stop);
  await once(server.listen(0, "127.0.0.1"), "listening");
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop };
}

type Headers = Record<string, string>;

export const read = async (response: Response) => ({
  status: response.status,
  body: JSON.parse(await response.text()),
});

/** A client of a handler, with no socket between them. */
export function clientOf(handler: Handler, usual: Headers = bearer(token), base = "http://localhost") {
  const send = (path: string, init: Omit<RequestInit, "headers"> & { headers?: Headers } = {}) =>
    handler(new Request(base + path, { ...init, headers: { ...usual, ...init.headers } }));
  return {
    send,
    get: async (path: string, query: Record<string, string> = {}, headers: Headers = {}) =>
      read(await send(`${path}?${new URLSearchParams(query).toString()}`, { headers })),
    post: async (path: string, body?: unknown, headers: Headers = {}) =>
      read(await send(path, { method: "POST", body: typeof body === "string" ? body : JSON.stringify(body), headers })),
  };
}

export const operatorOf = (moorline: Moorline, options: HandlerOptions = { token }) =>
  clientOf(createHandler(moorline, options));

/** The values of a response's server-sent events. */
export async function* eventsOf(response: Response): AsyncGenerator {
  let unread = "";
  for await (const chunk of response.body!.pipeThrough(new TextDecoderStream())) {
    const events = (unread + chunk).split("\n\n");
    unread = events.pop()!;
    for (const event of events) {
      const data = /^data: (.*)$/ms.exec(event)?.[1];
      if (data !== undefined) yield JSON.parse(data);
    }
  }
}
