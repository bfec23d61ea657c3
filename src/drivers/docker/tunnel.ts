// Brings the runner's relay to the same address inside a container. It travels on the engine's exec streams, which
// need no network.
import { connect } from "node:net";
import { PassThrough, type Readable } from "node:stream";
import { runnerLimits } from "../../limits.ts";
import { type RelayAddress, serveStdio } from "../../runner/program/stdio.ts";
import type { Shell } from "./shell.ts";
import { attachScript, listenScript } from "./tunnel-scripts.ts";

/** Resolves once the command may start, with whether the address works in the container. It lasts as long as we do. */
export function openTunnel(shell: Shell, directory: string, relay: RelayAddress): Promise<boolean> {
  const { hostname: host, port } = new URL(relay.url);
  const { promise: opened, resolve, reject } = Promise.withResolvers<boolean>();
  let connections = 0;
  let room = Promise.withResolvers<void>();

  async function attach(speaks: string, id: string): Promise<void> {
    const input = new PassThrough();
    const { stream, closed } = await shell(attachScript, [`${directory}/${id}`], { output: input });
    if (speaks === "stdio") return serveStdio(input, stream, relay);
    const socket = connect({ host, port: Number(port) }).on("error", () => stream.end());
    input.pipe(socket).pipe(stream);
    await closed;
    socket.destroy();
  }

  async function serve(output: Readable): Promise<void> {
    let unread = "";
    for await (const chunk of output.setEncoding("utf8") as AsyncIterable<string>) {
      const lines = (unread + chunk).split("\n");
      unread = (lines.pop() ?? "").slice(0, runnerLimits.excerptCharsMax);
      for (const line of lines) {
        if (line === "ready" || line === "deaf") resolve(line === "ready");
        // Anything in the container can write these lines.
        const [, speaks, id] = /^(http|stdio) (\d{1,10})$/.exec(line) ?? [];
        if (!speaks || !id) continue;
        while (connections >= runnerLimits.connectionsMax) await room.promise;
        connections++;
        attach(speaks, id).then(leave, leave);
      }
    }
    resolve(false);
  }

  function leave(): void {
    connections--;
    room.resolve();
    room = Promise.withResolvers();
  }

  const output = new PassThrough();
  Promise.all([shell(listenScript, [directory, port], { output }), serve(output)]).catch(reject);
  return opened;
}
