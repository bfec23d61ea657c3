import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { dirname } from "node:path";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { clearInterval, setInterval } from "node:timers";
import { onTestFinished, vi } from "vitest";
import { Machine } from "./machine.ts";

export interface Request {
  /** The method and path, as in `POST /sandbox`. */
  readonly line: string;
  readonly query: URLSearchParams;
  readonly headers: IncomingHttpHeaders;
  readonly body: Record<string, unknown>;
  /** Resolves when the reply has been sent, or the client has hung up. */
  readonly closed: Promise<unknown>;
}

export interface Reply {
  readonly status: number;
  readonly body?: unknown;
  readonly headers?: Record<string, string>;
}

/** A reply in place of the work; or the work and then a cut connection, no reply at all, or another reply. */
export type Fault = Reply | "lose reply" | "hang" | { readonly afterWork: Reply };

export const refusal = (status: number, message: string): Reply => ({ status, body: { code: status, message } });

/** A provider's HTTP API on loopback, with the faults that every provider has. */
export abstract class MockService<Sandbox extends { readonly id: string }> {
  readonly apiKey = "e2b_0123456789abcdef0123456789abcdef01234567";
  readonly sandboxes = new Map<string, Sandbox>();
  readonly requests: Request[] = [];
  pageSize = 2;
  /** The PATH in sandboxes. */
  path = `${dirname(process.execPath)}:${process.env.PATH}`;
  readonly #machines = new Map<string, Machine>();
  readonly #clock = setInterval(() => this.expire(), 100).unref();
  #frozenList: Sandbox[] | null = null;
  #port = 0;
  readonly #faults: Array<{ line: RegExp; fault: Fault }> = [];
  readonly #server = createServer({ requestTimeout: 0 }, async (incoming, outgoing) => {
    if (this.serveStream(incoming, outgoing)) return;
    const url = new URL(incoming.url ?? "", this.apiUrl);
    const body = JSON.parse((await text(incoming)) || "{}");
    const request = {
      line: `${incoming.method} ${url.pathname}`,
      query: url.searchParams,
      headers: incoming.headers,
      body,
      closed: once(outgoing, "close"),
    };
    const reply = await this.#answer(request);
    if (reply === "lose reply") outgoing.destroy();
    else if (reply !== "hang") {
      outgoing.writeHead(reply.status, { "content-type": "application/json", ...reply.headers });
      outgoing.end(JSON.stringify(reply.body));
    }
  }).on("upgrade", (incoming, socket, head) => this.upgrade(incoming, socket, head));

  protected abstract handle(request: Request): Reply | Promise<Reply>;

  /** Does what the service's own timers would have done by now. */
  protected abstract expire(): void;

  /** Takes a request that is for a sandbox's own daemon, and says whether it was. */
  protected serveStream(_incoming: IncomingMessage, _outgoing: ServerResponse): boolean {
    return false;
  }

  protected upgrade(_incoming: IncomingMessage, socket: Duplex, _head: Buffer): void {
    socket.destroy();
  }

  /** A sandbox's files, processes and streams. */
  machine(id: string): Machine {
    const machine = this.#machines.get(id) ?? new Machine(this.path);
    this.#machines.set(id, machine);
    return machine;
  }

  /** The same, unless nothing has used them. */
  protected used(id: string): Machine | undefined {
    return this.#machines.get(id);
  }

  /** Ends a sandbox with all that is in it, as its service may at any time. */
  remove(id: string): void {
    this.sandboxes.delete(id);
    this.#machines.get(id)?.destroy();
    this.#machines.delete(id);
  }

  /** Breaks every stream, and leaves the processes running. */
  cutStreams(): void {
    for (const machine of this.#machines.values()) machine.cutStreams();
  }

  get apiUrl(): string {
    return `http://127.0.0.1:${this.#port}`;
  }

  /** Starts listening. After `close` it comes back on the same port. */
  async listen(): Promise<this> {
    await once(this.#server.listen(this.#port, "127.0.0.1").unref(), "listening");
    this.#port = (this.#server.address() as AddressInfo).port;
    return this;
  }

  /** Makes the service unreachable. Its sandboxes work on. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    this.cutStreams();
    await closed;
  }

  /** Closes for good, and leaves nothing on this machine. */
  async end(): Promise<void> {
    clearInterval(this.#clock);
    await this.close();
    for (const id of this.#machines.keys()) this.remove(id);
  }

  /** Spoils the next request whose line matches. */
  failNext(line: RegExp, fault: Fault): void {
    this.#faults.push({ line, fault });
  }

  /** Has the list show things as they are now, until the returned function lets it catch up. */
  lagList(): () => void {
    this.#frozenList = structuredClone([...this.sandboxes.values()]);
    return () => {
      this.#frozenList = null;
    };
  }

  count(line: RegExp): number {
    return this.requests.filter((request) => line.test(request.line)).length;
  }

  protected page(matches: (sandbox: Sandbox) => boolean, cursor: string | null): { items: Sandbox[]; next?: string } {
    const all = (this.#frozenList ?? [...this.sandboxes.values()]).filter(matches);
    const end = Number(cursor) + this.pageSize;
    return { items: all.slice(Number(cursor), end), next: end < all.length ? String(end) : undefined };
  }

  async #answer(request: Request): Promise<Reply | "lose reply" | "hang"> {
    this.requests.push(request);
    const index = this.#faults.findIndex(({ line }) => line.test(request.line));
    const fault = index < 0 ? undefined : this.#faults.splice(index, 1)[0]?.fault;
    if (typeof fault === "object" && "status" in fault) return fault;
    const reply = await this.handle(request);
    return typeof fault === "object" ? fault.afterWork : (fault ?? reply);
  }
}

/** Starts a mock for the length of a test. */
export async function serve<Mock extends MockService<{ readonly id: string }>>(mock: Mock): Promise<Mock> {
  // It is on loopback, whatever proxy this machine uses.
  vi.stubEnv("no_proxy", "*");
  await mock.listen();
  onTestFinished(() => mock.end());
  return mock;
}

/** The options that point a driver at a mock. */
export const reach = ({ apiUrl, apiKey }: { apiUrl: string; apiKey: string }) => ({
  apiUrl,
  apiKey,
  sandboxUrl: apiUrl,
});
