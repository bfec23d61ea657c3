import { sandboxLimits } from "../../limits.ts";
import type { CallOptions } from "../calls.ts";
import { SandboxError } from "../sandbox.ts";
import { Inflow, Outflow } from "../wire/flow.ts";
import { type CallBody, type Frame, garbage } from "../wire/frames.ts";
import type { Line } from "../wire/line.ts";
import { resultOf } from "./reply.ts";

/** One call, from the node's side. One that was given up still takes frames, and drops them, until its reply. */
export class Call<Result> {
  readonly #line: Line;
  readonly #id: number;
  readonly #options: CallOptions<Result>;
  readonly #inflow: Inflow;
  readonly #outflow: Outflow;
  readonly #reply = Promise.withResolvers<Buffer>();
  readonly #failure = Promise.withResolvers<never>();
  #outputBytes = 0;
  /** The porter needs nothing more from us. */
  #isOver = false;

  constructor(line: Line, id: number, options: CallOptions<Result>) {
    this.#line = line;
    this.#id = id;
    this.#options = options;
    this.#inflow = new Inflow(line, id);
    this.#outflow = new Outflow(line, id);
  }

  async make(method: CallBody["method"], body: Buffer): Promise<Result> {
    const { signal, input, output, result: schema, answerMs = sandboxLimits.answerMs } = this.#options;
    const abort = () => this.fail(signal?.reason);
    const late = () => this.fail(new SandboxError("unreachable", { cause: new Error(`${method} took too long.`) }));
    const timer = answerMs === null ? undefined : setTimeout(late, answerMs);
    signal?.addEventListener("abort", abort);
    try {
      this.#line.send("call", this.#id, body);
      if (input) this.#pump(input).catch((error: unknown) => this.#isOver || this.fail(error));
      else this.#line.send("end", this.#id);
      const consumed = output && this.#deliver(output.consume).catch((error: unknown) => this.fail(error));
      const reply = await Promise.race([this.#failure.promise, this.#reply.promise]);
      clearTimeout(timer);
      const result = resultOf(method, reply, schema);
      this.#inflow.end();
      await Promise.race([this.#failure.promise, consumed]);
      return result;
    } catch (error) {
      this.fail(error);
      throw error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  receive({ type, body }: Frame): void {
    if (type === "data") {
      this.#outputBytes += body.length;
      if (body.length === 0) throw garbage("A frame of data has none.");
      if (this.#outputBytes > (this.#options.output?.bytesMax ?? 0)) throw garbage("More was sent than was asked for.");
      this.#inflow.push(body);
    } else if (type === "credit" && body.length === 0) this.#outflow.credit();
    else if (type === "reply") {
      this.#isOver = true;
      this.#outflow.stop(new Error("The call is over."));
      this.#reply.resolve(body);
    } else throw garbage("A frame is of a type that only a node sends.");
  }

  fail(reason: unknown): void {
    if (!this.#isOver) this.#line.send("cancel", this.#id);
    this.#isOver = true;
    this.#inflow.stop(reason);
    this.#outflow.stop(reason);
    this.#failure.reject(reason);
  }

  async #pump(input: AsyncIterable<Uint8Array>): Promise<void> {
    for await (const bytes of input) await this.#outflow.write(bytes);
    await this.#outflow.flush();
    this.#line.send("end", this.#id);
  }

  async #deliver(consume: (stream: ReadableStream<Uint8Array>) => Promise<unknown>): Promise<void> {
    const chunks = this.#inflow[Symbol.asyncIterator]();
    const pull = async (controller: ReadableStreamDefaultController<Uint8Array>) => {
      const next = await chunks.next();
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    };
    await consume(new ReadableStream({ pull }, { highWaterMark: 0 }));
    // What it has left unread would keep the handler waiting for credit.
    while (!(await chunks.next()).done);
  }
}
