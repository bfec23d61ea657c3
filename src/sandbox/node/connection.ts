import type { Execution } from "../../drivers/driver.ts";
import { SandboxError } from "../sandbox.ts";
import { connect } from "./connect.ts";
import { Link } from "./link.ts";

/** The waits that a test may shorten. */
export interface Timing {
  readonly connectMs: number;
  readonly heartbeatMs: number;
  readonly idleMs: number;
}

const unreachable = (why: string) => new SandboxError("unreachable", { cause: new Error(why) });

/** Waits for `promise`, unless the signal comes first. */
export function unlessAborted<A>(promise: Promise<A>, signal: AbortSignal): Promise<A> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener("abort", abort);
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}

/** One `exec`, from its start until it fails or has been idle. It is shared, so no caller's signal ends it. */
export class Connection {
  readonly link: Promise<Link>;
  readonly #ending = new AbortController();
  readonly #idleMs: number;
  #ready: Link | null = null;
  #holds = 0;
  #idle: NodeJS.Timeout | undefined;
  #closing: Promise<void> | null = null;

  constructor(exec: (command: readonly string[], signal: AbortSignal) => Promise<Execution>, timing: Timing) {
    const ending = this.#ending;
    this.#idleMs = timing.idleMs;
    const late = setTimeout(() => ending.abort(unreachable("No porter greeted us in time.")), timing.connectMs);
    this.link = unlessAborted(connect(exec, timing.heartbeatMs, ending), ending.signal)
      .then((stream) => (this.#ready = new Link(stream, timing.heartbeatMs, ending)))
      .finally(() => clearTimeout(late));
    this.link.catch((error: unknown) => ending.abort(error));
    ending.signal.addEventListener("abort", () => clearTimeout(this.#idle));
  }

  get ended(): AbortSignal {
    return this.#ending.signal;
  }

  get isUsable(): boolean {
    return this.#closing === null && !this.ended.aborted;
  }

  /** Keeps the connection open for as long as `work` takes. */
  async during<A>(work: () => Promise<A>): Promise<A> {
    this.#holds++;
    clearTimeout(this.#idle);
    try {
      return await work();
    } finally {
      if (--this.#holds === 0 && this.isUsable) this.#idle = setTimeout(() => void this.close(), this.#idleMs);
    }
  }

  close(): Promise<void> {
    this.#closing ??= Promise.resolve(this.#ready?.hangUp()).then(() =>
      this.#ending.abort(unreachable("The node has closed the connection.")),
    );
    return this.#closing;
  }
}
