// The daemon in an E2B sandbox, as far as the driver uses it: two streaming calls of the Connect protocol, in JSON.
import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { IncomingMessage, ServerResponse } from "node:http";
import type { Machine } from "./machine.ts";

interface StartRequest {
  readonly process: { readonly cmd: string; readonly args: string[] };
  readonly stdin?: boolean;
}

interface InputRequest {
  readonly start?: { readonly process: { readonly pid: number } };
  readonly data?: { readonly input: { readonly stdin: string } };
}

const streaming = { "content-type": "application/connect+json" };

function envelope(message: unknown, isLast = false): Buffer {
  const json = Buffer.from(JSON.stringify(message));
  const header = Buffer.of(isLast ? 2 : 0, 0, 0, 0, 0);
  header.writeUInt32BE(json.length, 1);
  return Buffer.concat([header, json]);
}

async function* messages<Message>(incoming: IncomingMessage): AsyncGenerator<Message> {
  let unread = Buffer.alloc(0);
  for await (const chunk of incoming) {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= 5 && unread.length >= 5 + unread.readUInt32BE(1)) {
      const end = 5 + unread.readUInt32BE(1);
      yield JSON.parse(unread.toString("utf8", 5, end));
      unread = unread.subarray(end);
    }
  }
}

export class Envd {
  /** What E2B exports to a sandbox's log: each request that is not a stream of input. */
  readonly log: string[] = [];
  readonly #children = new Map<number | undefined, ChildProcessWithoutNullStreams>();

  async serve(machine: Machine, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    if (incoming.url === "/process.Process/Start") return this.#start(machine, incoming, outgoing);
    if (incoming.url === "/process.Process/StreamInput") return this.#input(machine, incoming, outgoing);
    for await (const chunk of incoming) this.log.push(String(chunk));
    outgoing.writeHead(incoming.url === "/health" ? 204 : 501).end();
  }

  /** The process outlives its client, whose leaving does not end its input. Output with no client is dropped. */
  async #start(machine: Machine, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const link = machine.link(incoming.socket, outgoing);
    const send = (event: unknown) => link.isSilent || outgoing.destroyed || outgoing.write(envelope({ event }));
    for await (const request of messages<StartRequest>(incoming)) {
      this.log.push(JSON.stringify(request));
      // This machine's profile is not the sandbox's, whose own may well print something.
      const child = machine.spawn(request.process.cmd, ["--noprofile", "--norc", ...request.process.args]);
      this.#children.set(child.pid, child);
      if (!request.stdin) child.stdin.end();
      const timeout = Number(incoming.headers["connect-timeout-ms"] ?? 0);
      if (timeout > 0) setTimeout(() => child.kill("SIGKILL"), timeout).unref();
      outgoing.writeHead(200, streaming);
      send({ start: { pid: child.pid } });
      send({ data: { stdout: btoa("Welcome") } });
      for (const name of ["stdout", "stderr"] as const) {
        child[name].on("data", (bytes: Buffer) => send({ data: { [name]: bytes.toString("base64") } }));
      }
      child.on("close", (code) => {
        this.#children.delete(child.pid);
        send({ end: { exitCode: code ?? -1, exited: code !== null } });
        if (!link.isSilent) outgoing.end(envelope({}, true));
      });
    }
  }

  async #input(machine: Machine, incoming: IncomingMessage, outgoing: ServerResponse): Promise<void> {
    const link = machine.link(incoming.socket, outgoing);
    const timeout = Number(incoming.headers["connect-timeout-ms"] ?? 0);
    if (timeout > 0) setTimeout(() => outgoing.destroy(), timeout).unref();
    let child: ChildProcessWithoutNullStreams | undefined;
    for await (const { start, data } of messages<InputRequest>(incoming)) {
      if (start) child = this.#children.get(start.process.pid);
      if (!data || link.isSilent) continue;
      await new Promise((written) => child?.stdin.write(data.input.stdin, "base64", written) ?? written(null));
    }
    outgoing.writeHead(200, streaming).end(Buffer.concat([envelope({}), envelope({}, true)]));
  }
}
