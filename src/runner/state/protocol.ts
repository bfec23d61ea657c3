import type { Readable } from "node:stream";
import type { Agreement } from "../../machines/handover/agreement.ts";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import type { KnownApproval, Observation, Turn } from "../runners.ts";

/** What a node can ask of a runner. Each call is one connection: a JSON request, half a close, a JSON reply. */
export interface Calls {
  /** Answers with the run that the runner is tied to, or null while it waits for its first. */
  hello(params: null): string | null;
  begin(params: Turn): Promise<void>;
  /** Answers with news, or with null after a heartbeat's time. */
  watch(params: {
    readonly run: string;
    readonly knownSession: string | null;
    readonly approval?: KnownApproval | null;
  }): Promise<Observation | null>;
  cancel(params: null): void;
  attach(params: { readonly from: TurnIdentity; readonly to: TurnIdentity }): Agreement;
  activate(params: Agreement): void;
  /** Answers with the runner's own copy of the agreement. */
  confirm(params: Agreement): Agreement;
}

/** A call as it is sent. */
export interface Request<Method extends keyof Calls = keyof Calls> {
  readonly token: string;
  readonly method: Method;
  readonly params: Parameters<Calls[Method]>[0];
}

/** A call's answer. A runner that is on its way out hangs up instead. */
export type Reply<Result = unknown> = { readonly result: Result } | { readonly refused: string };

/** Ends a porter's URL for tools. It says `102 Processing` as a node takes a request, so until then none has seen it. */
export const porterPath = "/moorline-porter";

/** The only headers that pass between an agent and a node. */
export function mcpHeaders(headers: Readonly<Record<string, unknown>>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(headers).flatMap(([name, value]) =>
      /^(accept|content-type|mcp-.+)$/.test(name) && typeof value === "string" ? [[name, value]] : [],
    ),
  );
}

/** Reads a stream to its end, and leaves its other half open for an answer. */
export async function readAll(stream: Readable, bytesMax: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > bytesMax) throw new RangeError(`The message is longer than ${bytesMax} bytes.`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
