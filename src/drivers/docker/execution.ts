import type { Duplex } from "node:stream";
import type Docker from "dockerode";
import { execLimits } from "../../limits.ts";
import { Connection, type OutputName } from "../connection.ts";
import { DriverError, type Execution } from "../driver.ts";
import { markingScript, newTag, Unmarker } from "./marks.ts";

const headerBytes = 8;

/** Starts a command in a running container. */
export async function execIn(
  container: Docker.Container,
  command: readonly string[],
  abortSignal: AbortSignal,
): Promise<Execution> {
  const tag = newTag();
  const attached = { AttachStdin: true, AttachStdout: true, AttachStderr: true };
  const Cmd = ["/bin/sh", "-c", markingScript, "moorline", tag, ...command];
  const exec = await container.exec({ Cmd, ...attached, abortSignal });
  return follow(await exec.start({ hijack: true, stdin: true, abortSignal }), tag, abortSignal);
}

/** Makes an execution of the engine's stream. */
export function follow(socket: Duplex, tag: string, signal: AbortSignal): Promise<Execution> {
  const hasRoom = (): boolean => connection.hasRoom("stdout") && connection.hasRoom("stderr");
  const connection: Connection = new Connection(
    {
      write: (bytes) => new Promise((resolve) => socket.write(bytes, () => resolve())),
      // Ending a TLS socket in the midst of a read discards the records that have come and are not yet decrypted.
      endInput: () => void setImmediate(() => socket.end()),
      wanted() {
        if (!socket.isPaused() || !hasRoom()) return;
        socket.resume();
        releasing.refresh();
      },
      // While we are not reading, silence is our own doing.
      beat() {
        if (socket.isPaused()) connection.heard();
      },
      hangUp() {
        clearTimeout(releasing);
        socket.destroy();
      },
    },
    signal,
  );

  const ended = new Set<OutputName>();
  let hasStarted = false;
  const unmarker = (name: OutputName): Unmarker =>
    new Unmarker(
      tag,
      (bytes) => {
        // What comes before the start is the engine's complaint, though stderr can overtake the mark.
        if ((hasStarted || name === "stderr") && !ended.has(name)) connection.push(name, bytes);
      },
      (word) => {
        if (word === "run") {
          hasStarted = true;
          connection.start();
        } else if (/^\d+$/.test(word) && ended.add(name).size === 2) connection.exit(Number(word));
      },
    );
  const outputs = [unmarker("stdout"), unmarker("stderr")];
  const frames = new Frames((stream, bytes) => outputs[stream - 1]?.feed(bytes));
  const releasing = setTimeout(() => {
    // After the socket has had its turn, in case this process was too busy to read.
    setImmediate(() => {
      if (!socket.isPaused() && frames.isBetween) for (const output of outputs) output.release();
    });
  }, execLimits.markWaitMs);

  socket.on("data", (chunk: Buffer) => {
    connection.heard();
    frames.feed(chunk);
    if (!hasRoom()) socket.pause();
    else if (outputs.some(({ isHolding }) => isHolding)) releasing.refresh();
  });
  const lose = (): void =>
    connection.lose(
      hasStarted ? undefined : new DriverError("outcome_unknown", "The container's shell did not start."),
    );
  socket.on("error", lose).on("end", lose).on("close", lose);
  return connection.started;
}

/** Reads the engine's frames: a stream's number, three zeros, a length, and that many bytes. */
class Frames {
  readonly #onBytes: (stream: number, bytes: Buffer) => void;
  #header: Buffer = Buffer.alloc(0);
  #stream = 0;
  #bytesLeft = 0;

  constructor(onBytes: (stream: number, bytes: Buffer) => void) {
    this.#onBytes = onBytes;
  }

  get isBetween(): boolean {
    return this.#bytesLeft === 0 && this.#header.length === 0;
  }

  feed(chunk: Buffer): void {
    for (let at = 0; at < chunk.length; ) {
      const piece = chunk.subarray(at, at + (this.#bytesLeft || headerBytes - this.#header.length));
      at += piece.length;
      if (this.#bytesLeft > 0) {
        this.#bytesLeft -= piece.length;
        this.#onBytes(this.#stream, piece);
        continue;
      }
      this.#header = Buffer.concat([this.#header, piece]);
      if (this.#header.length < headerBytes) continue;
      [this.#stream, this.#bytesLeft] = [this.#header.readUInt8(0), this.#header.readUInt32BE(4)];
      this.#header = Buffer.alloc(0);
    }
  }
}
