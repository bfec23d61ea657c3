import * as Effect from "effect/Effect";
import type * as Layer from "effect/Layer";
import * as ManagedRuntime from "effect/ManagedRuntime";
import * as Stream from "effect/Stream";
import { OnCommand } from "../actors/gateway.ts";
import { closed, closedInMidCommand, refusal } from "../errors.ts";
import type { EntityAnswer } from "../kinds/core/kind.ts";
import type { OwnKind } from "../kinds/core/own.ts";
import { OwnExplanation } from "../kinds/core/own.ts";
import type { Explanation } from "../kinds/index.ts";
import type { Kind } from "../machines/core/protocols.ts";
import type { CallOptions } from "../sql/transaction.ts";
import type { Change, OwnWaitTarget, WaitTarget } from "./following.ts";
import type { Options } from "./options.ts";
import type { Creation, Sending } from "./own.ts";
import { type Api, Moorline as Service, withInternals } from "./service.ts";
import type { Collected, Status } from "./views.ts";

/** Aborting rejects with the signal's reason. A command that had already been written stays written. */
interface Abortable {
  readonly signal?: AbortSignal | undefined;
}

type Promised<T> = T extends (...args: infer Args) => Effect.Effect<infer A, unknown>
  ? Args extends [input: infer Input, options?: infer Given]
    ? (input: Input, options?: Given & Abortable) => Promise<A>
    : Args["length"] extends 0 | 1
      ? (...args: [...Args, options?: Abortable]) => Promise<A>
      : Args extends [input?: infer Input, options?: infer Given]
        ? (input?: Input, options?: Given & Abortable) => Promise<A>
        : never
  : T extends (input: infer Input) => Stream.Stream<infer A, unknown>
    ? (input: Input, options?: Outside) => AsyncIterable<A>
    : { readonly [K in keyof T]: Promised<T[K]> };

type Target<K extends Kind> = { readonly kind: K; readonly id: string };
type Outside = Omit<CallOptions, "transaction"> & Abortable;

/** Moorline's commands and queries, as Promises that reject with a `MoorlineError`. */
export interface Moorline
  extends Promised<Omit<Api, "explain" | "waitFor" | "follow" | "status" | "gc" | "create" | "send">>,
    AsyncDisposable {
  /** Everything about one entity: its status, what it waits for, and what can be done about it. */
  explain<K extends OwnKind>(
    target: { readonly kind: K; readonly id: string },
    options?: CallOptions & Abortable,
  ): Promise<OwnExplanation<K>>;
  explain<K extends Kind>(target: Target<K>, options?: CallOptions & Abortable): Promise<Explanation<K>>;
  /** Starts one of the host's own entities. One that exists is left as it is, and the answer says `unchanged`. */
  create<K extends OwnKind>(input: Creation<K>, options?: CallOptions & Abortable): Promise<EntityAnswer>;
  /** Sends one of the host's own entities an event, or is refused as `not_accepted`. */
  send<K extends OwnKind>(input: Sending<K>, options?: CallOptions & Abortable): Promise<EntityAnswer>;
  /** Looks again at kept workspaces, and destroys orphaned resources. A dry run gives the same decisions. */
  gc(input?: { readonly dryRun?: boolean | undefined }, options?: Outside): Promise<Collected>;
  /** Counts by kind and status, and what is stuck. */
  status(options?: CallOptions & Abortable): Promise<Status>;
  /** Waits, without polling, for a status. A run may go without one, which waits for its end. */
  waitFor<K extends OwnKind>(target: OwnWaitTarget<K>, options?: Outside): Promise<OwnExplanation<K>>;
  waitFor<K extends Kind>(target: WaitTarget<K>, options?: Outside): Promise<Explanation<K>>;
  /** Every change in the tenant, as it commits, until you stop iterating or abort. */
  follow(options?: Outside): AsyncIterable<Change>;
  /** Stops supervising, hands claims back and disconnects. It ends no run and stops no sandbox. */
  close(): Promise<void>;
}

type Runtime = ManagedRuntime.ManagedRuntime<Layer.Success<ReturnType<typeof withInternals>>, unknown>;
const runtimes = new WeakMap<Moorline, Runtime>();

/** The runtime behind an instance, for the parts of this package that are built on one. */
export function runtimeOf(moorline: Moorline): Runtime {
  const runtime = runtimes.get(moorline);
  if (runtime === undefined) throw refusal("invalid_options", "that is not something that createMoorline returned");
  return runtime;
}

function aborted(signal: AbortSignal): Effect.Effect<void> {
  return Effect.callback((resume) => {
    const done = () => resume(Effect.void);
    if (signal.aborted) done();
    signal.addEventListener("abort", done, { once: true });
    return Effect.sync(() => signal.removeEventListener("abort", done));
  });
}

/** Connects, migrates and starts supervising. It installs no signal handler: call `close` when your process stops. */
export function createMoorline(options: Options): Promise<Moorline> {
  return fromLayer(withInternals(options));
}

/** Puts the Promise API over the services of a layer. */
async function fromLayer(layer: ReturnType<typeof withInternals>): Promise<Moorline> {
  const runtime = ManagedRuntime.make(layer);
  const api = await runtime.runPromise(Effect.service(Service)).catch(async (error: unknown) => {
    await runtime.dispose();
    throw error;
  });
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= runtime.dispose());

  const call = async (operation: (...args: unknown[]) => Effect.Effect<unknown, unknown>, args: unknown[]) => {
    const signal = (args.at(-1) as Abortable | null | undefined)?.signal;
    signal?.throwIfAborted();
    if (closing) throw closed();
    let cutShort = closed;
    const noting = Effect.provideService(operation(...args), OnCommand, () => void (cutShort = closedInMidCommand));
    return runtime.runPromise(noting, { signal }).catch((error: unknown) => {
      throw signal?.aborted ? signal.reason : closing ? cutShort() : error;
    });
  };
  const promised = (part: object): object =>
    Object.fromEntries(
      Object.entries(part).map(([name, member]) => [
        name,
        typeof member === "function" ? (...args: unknown[]) => call(member, args) : promised(member),
      ]),
    );

  const ending = new AbortController();
  const iterate = <A>(stream: Stream.Stream<A, unknown>, given?: Outside) => {
    const stop = AbortSignal.any([ending.signal, ...(given?.signal ? [given.signal] : [])]);
    return Stream.toAsyncIterable(Stream.interruptWhen(stream, aborted(stop)));
  };
  const operations = promised(api) as Moorline;
  const moorline: Moorline = {
    ...operations,
    runs: {
      ...operations.runs,
      followLog: (input, given) => iterate(api.runs.followLog(input, given), given),
      followTranscript: (input, given) => iterate(api.runs.followTranscript(input, given), given),
    },
    follow: (given) => iterate(api.follow(given), given),
    close: () => {
      ending.abort();
      return close();
    },
    [Symbol.asyncDispose]: () => moorline.close(),
  };
  runtimes.set(moorline, runtime);
  return moorline;
}
