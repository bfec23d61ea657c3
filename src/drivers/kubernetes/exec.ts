// A process's streams and exit code, over the channels of Kubernetes' remote command protocol.
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { kubernetesLimits } from "../../limits.ts";
import { DriverError, type Execution } from "../driver.ts";
import { type Vigil, watchLife } from "./liveness.ts";
import type { Socket } from "./socket.ts";

const channels = { stdin: 0, stdout: 1, stderr: 2, status: 3, close: 255 } as const;

/**
 * The API server reports success when its own stream to the node breaks, so only a failure proves an exit. This shell
 * sends 0 as another code, and that code as the next. It keeps its own remarks, such as "Killed", off standard error.
 */
const zero = 249;
const reporter = `exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); c=$?; exit $((c == 0 ? ${zero} : c + (c == ${zero})))`;

const Cause = Schema.Struct({ reason: Schema.optional(Schema.String), message: Schema.String });
const readStatus = Schema.decodeUnknownOption(
  Schema.fromJsonString(Schema.Struct({ details: Schema.Struct({ causes: Schema.Array(Cause) }) })),
);

function exitCodeIn(status: Buffer): number | null {
  const causes = Option.getOrNull(readStatus(status.toString()))?.details.causes;
  const code = Number(causes?.find(({ reason }) => reason === "ExitCode")?.message);
  return code === zero ? 0 : code > 0 ? code : null;
}

type Open = (command: readonly string[], receive: (channel: number, data: Buffer) => void) => Promise<Socket>;

/** Starts a command through `open`. Aborting the signal drops the connection. */
export async function execute(
  open: Open,
  command: readonly string[],
  signal: AbortSignal,
  vigil: Vigil,
): Promise<Execution> {
  const exit = Promise.withResolvers<number>();
  // A caller that only reads learns of a loss from the streams.
  exit.promise.catch(() => {});
  const outputs = new Map<number, ReadableStreamDefaultController<Uint8Array>>();
  let socket: Socket | undefined;
  let life: ReturnType<typeof watchLife> | undefined;
  let isOver = false;

  function pace(): void {
    if ([...outputs.values()].some(({ desiredSize }) => (desiredSize ?? 0) <= 0)) socket?.pause();
    else socket?.resume();
  }

  function end(code: number | null): void {
    const lost = new DriverError("outcome_unknown", "The connection to the pod was lost.");
    outputs.forEach((output) => (code === null ? output.error(lost) : output.close()));
    outputs.clear();
    if (code === null) exit.reject(lost);
    else exit.resolve(code);
    isOver = true;
    life?.stop();
    signal.removeEventListener("abort", lose);
    socket?.terminate();
  }
  const lose = (): void => end(null);

  const output = (channel: number): ReadableStream<Uint8Array> =>
    new ReadableStream<Uint8Array>(
      {
        start: (controller) => void outputs.set(channel, controller),
        pull: pace,
        cancel() {
          outputs.delete(channel);
          pace();
        },
      },
      new ByteLengthQueuingStrategy({ highWaterMark: kubernetesLimits.unreadBytesMax }),
    );
  const [stdout, stderr] = [output(channels.stdout), output(channels.stderr)];

  const opened = await open(["/bin/sh", "-c", reporter, "sh", ...command], (channel, data) => {
    // Each channel may open with an empty frame.
    if (data.length === 0) return;
    life?.heard();
    if (channel === channels.status) return end(exitCodeIn(data));
    outputs.get(channel)?.enqueue(data);
    pace();
  });
  socket = opened;
  life = watchLife(opened, vigil, lose);
  opened.on("close", lose);
  signal.addEventListener("abort", lose);
  if (isOver || signal.aborted) lose();

  const send = (channel: number, data: Uint8Array): Promise<void> =>
    new Promise((resolve, reject) => {
      life.sent(data.length);
      opened.send(Buffer.concat([Uint8Array.of(channel), data]), (error) =>
        error ? reject(new DriverError("outcome_unknown", "The process takes no more input.")) : resolve(),
      );
    });
  // A process that has gone needs no end of file, and `exited` tells how it went.
  const close = (): Promise<void> => send(channels.close, Uint8Array.of(channels.stdin)).catch(() => {});
  const stdin = new WritableStream<Uint8Array>({
    async write(chunk) {
      const step = kubernetesLimits.pieceBytesMax;
      for (let at = 0; at < chunk.length; at += step) await send(channels.stdin, chunk.subarray(at, at + step));
    },
    close,
    abort: close,
  });
  return { stdin, stdout, stderr, exited: exit.promise };
}
