import { join } from "node:path";
import { diskFaultOf, firstLineOf } from "../../causes.ts";
import { RunnerGone } from "../../runner/runners.ts";
import type { CallContext } from "../calls.ts";
import { SandboxError } from "../sandbox.ts";
import { Inflow, Outflow } from "../wire/flow.ts";
import type { CallBody, Frame, Mark, ReplyBody } from "../wire/frames.ts";
import type { Line } from "../wire/line.ts";
import { Fences } from "./fences.ts";

/** Every group's handlers, by name. A node and its porter are one build, so parameters need no check. */
export type AnyHandlers = Readonly<Record<string, (params: never, context: CallContext) => Promise<unknown>>>;

interface OpenCall {
  readonly marks: readonly Mark[];
  readonly inflow: Inflow;
  readonly outflow: Outflow;
  readonly controller: AbortController;
}

function replyFor(error: unknown): ReplyBody {
  const said = firstLineOf(error);
  if (error instanceof RunnerGone) return { error: "gone", said };
  if (error instanceof SandboxError && error.reason === "superseded") return { error: "superseded", said };
  return { error: diskFaultOf(error) ?? "failed", said };
}

/** The calls that a porter is carrying out. Each gets one reply, and nothing is sent for it after that. */
export class OpenCalls {
  readonly #line: Line;
  readonly #home: string;
  readonly #handlers: AnyHandlers;
  readonly #fences: Fences;
  readonly #open = new Map<number, OpenCall>();
  readonly #working = new Set<Promise<unknown>>();

  constructor(line: Line, home: string, handlers: AnyHandlers) {
    this.#line = line;
    this.#home = home;
    this.#handlers = handlers;
    this.#fences = new Fences(join(home, ".moorline", "fences"), () => this.endSuperseded());
  }

  receive({ type, id, body }: Frame): void {
    const call = this.#open.get(id);
    if (type === "call") this.#begin(id, JSON.parse(String(body)) as CallBody);
    else if (type === "data") call?.inflow.push(body);
    else if (type === "end") call?.inflow.end();
    else if (type === "credit") call?.outflow.credit();
    else if (type === "cancel") this.#fail(id, new Error("The node has given the call up."));
  }

  endSuperseded(): void {
    for (const [id, { marks }] of this.#open) {
      if (this.#fences.isSuperseded(marks)) this.#fail(id, new SandboxError("superseded"));
    }
  }

  /** Aborts every call, and waits for their handlers. */
  async close(): Promise<void> {
    for (const id of this.#open.keys()) this.#fail(id, new Error("The node has gone."));
    await Promise.all(this.#working);
  }

  #begin(id: number, { method, params, marks }: CallBody): void {
    const [inflow, outflow] = [new Inflow(this.#line, id), new Outflow(this.#line, id)];
    const controller = new AbortController();
    this.#open.set(id, { marks, inflow, outflow, controller });
    if (this.#fences.isSuperseded(marks)) return this.#fail(id, new SandboxError("superseded"));
    this.#fences.raise(marks);

    const work = async () => {
      const { signal } = controller;
      signal.throwIfAborted();
      const handler = this.#handlers[method];
      if (!handler) throw new Error("There is no such call.");
      const write = (bytes: Uint8Array) => outflow.write(bytes);
      const result = await handler(params as never, { home: this.#home, signal, input: inflow, write });
      await outflow.flush();
      this.#reply(id, { result: result ?? null }, new Error("The call is over."));
    };
    const working: Promise<unknown> = work()
      .catch((error: unknown) => this.#fail(id, error))
      .finally(() => this.#working.delete(working));
    this.#working.add(working);
  }

  #fail(id: number, error: unknown): void {
    const call = this.#open.get(id);
    this.#reply(id, replyFor(error), error);
    call?.controller.abort(error);
  }

  #reply(id: number, reply: ReplyBody, reason: unknown): void {
    const call = this.#open.get(id);
    if (!call) return;
    const body = Buffer.from(JSON.stringify(reply));
    this.#open.delete(id);
    call.inflow.stop(reason);
    call.outflow.stop(reason);
    this.#line.send("reply", id, body);
  }
}
