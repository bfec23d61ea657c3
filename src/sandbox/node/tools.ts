import { buffer } from "node:stream/consumers";
import * as Schema from "effect/Schema";
import { runnerLimits, sandboxLimits } from "../../limits.ts";
import { orNull } from "../../process/errors.ts";
import { newToken } from "../../runner/state/credential.ts";
import { mcpHeaders, porterPath } from "../../runner/state/protocol.ts";
import type { Caller } from "../calls.ts";
import type { ServedTools } from "../sandbox.ts";
import { garbage, type Mark } from "../wire/frames.ts";
import type { ToolCalls } from "../wire/protocol.ts";
import type { Connection } from "./connection.ts";
import type { Link } from "./link.ts";

interface Use {
  readonly connection: Connection;
  readonly link: Link;
  readonly marks: readonly Mark[];
  readonly over: AbortSignal;
}

type Handle = (request: Request) => Promise<Response>;

const Taken = Schema.NullOr(
  Schema.Struct({ id: Schema.Int, headers: Schema.Record(Schema.String, Schema.String) }).check(
    Schema.makeFilter(({ headers }) => JSON.stringify(headers).length <= sandboxLimits.keptCharsMax),
  ),
);

const callerOn =
  (link: Link, marks: readonly Mark[]): Caller<ToolCalls> =>
  (method, params, options) =>
    link.call({ method, params, marks }, options);

/** Has the porter listen for a runner's relay, and answers what comes, a few at a time and at a bounded rate. */
export async function serveTools(use: Use, handle: Handle): Promise<ServedTools> {
  const { connection, link, marks, over } = use;
  const token = newToken();
  const closed = new AbortController();
  const signal = AbortSignal.any([over, closed.signal]);
  const port = Promise.withResolvers<number>();

  async function consume(stream: ReadableStream<Uint8Array>): Promise<void> {
    const first: number[] = [];
    const answering = new Set<Promise<unknown>>();
    for await (const chunk of stream) {
      for (const byte of chunk) {
        if (first.length < 2) {
          if (first.push(byte) === 2) port.resolve(Buffer.from(first).readUInt16BE());
          continue;
        }
        await link.paces.toolCalls.turn(signal);
        if (answering.size >= sandboxLimits.toolCallsMax) await Promise.race(answering);
        signal.throwIfAborted();
        // If this fails the relay hears of it from the porter, and the run's other calls from the connection.
        const answered: Promise<unknown> = connection
          .during(() => answerOne(use, token, handle))
          .catch(() => {})
          .finally(() => answering.delete(answered));
        answering.add(answered);
      }
    }
  }

  const options = { result: Schema.Null, signal, answerMs: null, output: { bytesMax: Infinity, consume } };
  const late = setTimeout(() => link.cutOff(garbage("The porter does not listen.")), sandboxLimits.answerMs);
  callerOn(link, marks)("tools.serve", { token }, options).then(
    () => port.reject(garbage("The porter stopped listening.")),
    port.reject,
  );
  const url = `http://127.0.0.1:${await port.promise.finally(() => clearTimeout(late))}${porterPath}`;
  return { url, token, close: async () => closed.abort() };
}

async function answerOne({ link, marks }: Use, token: string, handle: Handle): Promise<void> {
  let body: Uint8Array = new Uint8Array();
  const consume = async (stream: ReadableStream) => (body = await buffer(stream));
  const output = { bytesMax: runnerLimits.toolCallBytesMax, consume };
  const taken = await callerOn(link, marks)("tools.take", { token }, { result: Taken, output });
  if (taken === null) return;

  const init = { method: "POST", headers: mcpHeaders(taken.headers), body: body as Uint8Array<ArrayBuffer> };
  const request = orNull(() => new Request("http://localhost/mcp", init));
  const response = request
    ? await handle(request).catch(() => new Response(null, { status: 500 }))
    : new Response(null, { status: 400 });
  const params = { id: taken.id, status: response.status, headers: mcpHeaders(Object.fromEntries(response.headers)) };
  // It has been acted on, so its answer passes any fence.
  await callerOn(link, [])("tools.answer", params, { result: Schema.Null, input: response.body ?? undefined });
}
