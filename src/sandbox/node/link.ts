import { sandboxLimits } from "../../limits.ts";
import { atMost } from "../../runner/state/time.ts";
import type { CallOptions } from "../calls.ts";
import { SandboxError } from "../sandbox.ts";
import { type CallBody, type Frame, FrameReader, garbage } from "../wire/frames.ts";
import { Line } from "../wire/line.ts";
import { Call } from "./call.ts";
import { asSandboxError, type Stream } from "./connect.ts";
import { Pace } from "./pace.ts";

/** A node's calls to one porter. Anything that was not asked for ends them all, and the connection. */
export class Link {
  readonly home: string;
  /** How fast this sandbox may give the node work. */
  readonly paces: Readonly<Record<"news" | "reads" | "toolCalls", Pace>> = {
    news: new Pace(sandboxLimits.news),
    reads: new Pace(sandboxLimits.reads),
    toolCalls: new Pace(sandboxLimits.toolCalls),
  };
  readonly #stream: Stream;
  readonly #ending: AbortController;
  readonly #line: Line;
  readonly #pings: Pace;
  readonly #calls = new Map<number, Pick<Call<unknown>, "receive" | "fail">>();
  #lastId = 0;

  constructor(stream: Stream, heartbeatMs: number, ending: AbortController) {
    this.home = stream.home;
    this.#stream = stream;
    this.#ending = ending;
    this.#line = new Line((bytes) => stream.writer.write(bytes), heartbeatMs, ending);
    // A porter that hears nothing soon stops, so few can have piled up while this node was frozen.
    this.#pings = new Pace({ perSecond: 2000 / heartbeatMs, burst: 8 * sandboxLimits.silentBeatsMax });
    ending.signal.addEventListener("abort", () => {
      for (const call of this.#calls.values()) call.fail(ending.signal.reason);
    });
    this.#listen().catch((error: unknown) => ending.abort(asSandboxError(error)));
  }

  async call<Result>(body: CallBody, options: CallOptions<Result>): Promise<Result> {
    options.signal?.throwIfAborted();
    if (this.#calls.size >= sandboxLimits.callsMax) this.#ending.abort(garbage("Calls are left unanswered."));
    this.#ending.signal.throwIfAborted();
    const bytes = Buffer.from(JSON.stringify(body));
    const id = ++this.#lastId;
    const call = new Call(this.#line, id, options);
    this.#calls.set(id, call);
    try {
      return await call.make(body.method, bytes);
    } catch (error) {
      if (error instanceof SandboxError && error.reason === "garbage") this.cutOff(error);
      throw error;
    }
  }

  cutOff(reason: SandboxError): void {
    this.#ending.abort(reason);
  }

  /** Ends the porter's input, and gives it a moment to leave. Dropping the connection need not end it. */
  async hangUp(): Promise<void> {
    const { writer, exited } = this.#stream;
    await atMost(sandboxLimits.leaveMs, Promise.allSettled([writer.close(), exited]));
  }

  async #listen(): Promise<never> {
    const { signal } = this.#ending;
    const frames = new FrameReader(sandboxLimits.replyBytesMax);
    const pace = new Pace(sandboxLimits.frames);
    for (let chunk = this.#stream.rest; ; ) {
      for (const frame of frames.read(chunk)) {
        await pace.turn(signal);
        signal.throwIfAborted();
        this.#line.heard();
        this.#receive(frame);
      }
      const next = await this.#stream.reader.read();
      if (next.done) throw new Error("The porter's output ended.");
      chunk = next.value;
      if (chunk.length > 0) this.#line.heard();
      if (chunk.length < sandboxLimits.chunkBytesMin) await pace.turn(signal);
    }
  }

  #receive(frame: Frame): void {
    if (frame.type === "ping") {
      if (frame.body.length > 0 || this.#pings.take() > 0) throw garbage("There is a flood of pings.");
      return;
    }
    const call = this.#calls.get(frame.id);
    if (!call) throw garbage("A frame belongs to no call.");
    call.receive(frame);
    if (frame.type === "reply") this.#calls.delete(frame.id);
  }
}
