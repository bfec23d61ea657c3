import { execLimits } from "../limits.ts";
import { DriverError, type Execution } from "./driver.ts";

export type OutputName = "stdout" | "stderr";

/** What carries a process's bytes. */
interface Carrier {
  /** Resolves when there is room for more. */
  write(bytes: Uint8Array): Promise<void>;
  endInput(): void;
  /** This output's reader wants more. */
  wanted(name: OutputName): void;
  /** Called at each heartbeat. */
  beat(): void;
  /** Called once, however the connection ends. */
  hangUp(): void;
}

/** The refusal of an `exec` in a resource that is not running. */
export const notRunning = (state: string): DriverError =>
  new DriverError(state === "gone" ? "not_found" : "in_transition", `The resource is not running: it is ${state}.`);

/** The node's end of one `exec`. It is lost when its signal aborts, or when nothing is heard for too long. */
export class Connection {
  readonly #carrier: Carrier;
  readonly #signal: AbortSignal;
  readonly #outputs = new Map<OutputName, ReadableStreamDefaultController<Uint8Array>>();
  readonly #started = Promise.withResolvers<Execution>();
  readonly #exited = Promise.withResolvers<number>();
  readonly #execution: Execution;
  readonly #timer: NodeJS.Timeout;
  readonly #abort = (): void => this.lose();
  #endWrite = (): void => {};
  #silentBeats = 0;
  #ending: "exited" | DriverError | null = null;

  constructor(carrier: Carrier, signal: AbortSignal) {
    [this.#carrier, this.#signal] = [carrier, signal];
    const close = (): void => {
      if (!this.#ending) carrier.endInput();
    };
    const stdin = new WritableStream<Uint8Array>({ write: (bytes) => this.#write(bytes), close, abort: close });
    const [stdout, stderr] = [this.#output("stdout"), this.#output("stderr")];
    this.#execution = { stdin, stdout, stderr, exited: this.#exited.promise };
    void Promise.allSettled([this.#started.promise, this.#exited.promise]);
    // Beats are counted, not timed, so that a pause of this process is not taken for the other side's silence.
    this.#timer = setInterval(() => {
      if (++this.#silentBeats > execLimits.silentBeatsMax) this.lose();
      else carrier.beat();
    }, execLimits.heartbeatMs);
    signal.addEventListener("abort", this.#abort);
    if (signal.aborted) queueMicrotask(this.#abort);
  }

  /** Resolves once the process has started, and rejects if the connection is lost first. */
  get started(): Promise<Execution> {
    return this.#started.promise;
  }

  start(): void {
    this.#started.resolve(this.#execution);
  }

  heard(): void {
    this.#silentBeats = 0;
  }

  push(name: OutputName, bytes: Uint8Array): void {
    if (bytes.length > 0) this.#outputs.get(name)?.enqueue(bytes);
  }

  /** An output that its reader has cancelled always has room. */
  hasRoom(name: OutputName): boolean {
    return (this.#outputs.get(name)?.desiredSize ?? 1) > 0;
  }

  /** Only for when all of the output has arrived. */
  exit(code: number): void {
    if (this.#ending) return;
    for (const output of this.#outputs.values()) output.close();
    this.start();
    this.#exited.resolve(code);
    this.#end("exited");
  }

  lose(error = new DriverError("outcome_unknown", "The connection to the process was lost.")): void {
    if (this.#ending) return;
    for (const output of this.#outputs.values()) output.error(error);
    this.#started.reject(error);
    this.#exited.reject(error);
    this.#end(error);
  }

  #end(ending: "exited" | DriverError): void {
    this.#ending = ending;
    this.#outputs.clear();
    clearInterval(this.#timer);
    this.#signal.removeEventListener("abort", this.#abort);
    this.#endWrite();
    this.#carrier.hangUp();
  }

  async #write(bytes: Uint8Array): Promise<void> {
    if (this.#ending === "exited") throw new DriverError("outcome_unknown", "The process has exited.");
    if (!this.#ending) {
      await new Promise<void>((resolve) => {
        this.#endWrite = resolve;
        this.#carrier.write(bytes).then(resolve, this.#abort);
      });
    }
    if (this.#ending instanceof DriverError) throw this.#ending;
  }

  #output(name: OutputName): ReadableStream<Uint8Array> {
    const want = (): void => {
      if (!this.#ending) this.#carrier.wanted(name);
    };
    return new ReadableStream<Uint8Array>(
      {
        start: (controller) => void this.#outputs.set(name, controller),
        pull: want,
        cancel: () => {
          this.#outputs.delete(name);
          want();
        },
      },
      { highWaterMark: execLimits.windowBytes, size: (bytes) => bytes.length },
    );
  }
}
