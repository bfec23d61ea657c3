import { once } from "node:events";
import { createServer, type Socket } from "node:net";
import { runnerLimits } from "../../limits.ts";
import { sameToken } from "../state/credential.ts";
import { readText } from "../state/files.ts";
import { paths } from "../state/layout.ts";
import { type Calls, type Reply, type Request, readAll } from "../state/protocol.ts";
import * as handover from "./handover.ts";
import type { Holder } from "./holder.ts";
import { here } from "./store.ts";

/** The socket on which a runner takes its node's calls. */
export class Control {
  readonly #server = createServer({ allowHalfOpen: true });

  /** Nothing may be awaited between this and `serve`, or a connection could be missed. */
  static async listen(path: string): Promise<Control> {
    const control = new Control();
    control.#server.maxConnections = runnerLimits.connectionsMax;
    await once(control.#server.listen(path), "listening");
    return control;
  }

  serve(holder: Holder): void {
    this.#server.on("connection", (socket) => {
      socket.on("error", () => {});
      socket.setTimeout(2 * runnerLimits.heartbeatMs, () => socket.destroy());
      answer(socket, holder).then(
        (reply) => socket.end(reply ? JSON.stringify(reply) : ""),
        (error: unknown) => socket.end(JSON.stringify({ refused: error instanceof Error ? error.message : "" })),
      );
    });
  }
}

async function answer(socket: Socket, holder: Holder): Promise<Reply | null> {
  const request = JSON.parse(String(await readAll(socket, runnerLimits.controlBytesMax))) as Request;
  const token = readText(paths.token(here));
  if (!token || !sameToken(String(request.token), token)) return { refused: "The token is wrong." };
  if (holder.leaving && request.method !== "watch" && request.method !== "cancel") return null;
  const calls = callsOf(holder);
  if (!Object.hasOwn(calls, request.method)) return { refused: "There is no such call." };
  holder.heardFromNode();
  return { result: await calls[request.method](request.params as never) };
}

function callsOf(holder: Holder): Calls {
  return {
    hello: () => holder.run,
    begin: (turn) => holder.begin(turn),
    watch: ({ run, knownSession, approval }) => holder.watch(run, knownSession, approval ?? null),
    cancel: () => holder.close("cancelled"),
    attach: ({ from, to }) => handover.attach(holder, from, to),
    activate: (agreement) => handover.advance(holder.store, agreement, "activated"),
    confirm: (agreement) => handover.advance(holder.store, agreement, "confirmed"),
  };
}
