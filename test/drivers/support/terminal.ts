// A terminal in a Daytona sandbox: an interactive shell on a real pseudo-terminal, behind a WebSocket.
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { WebSocketServer } from "ws";
import type { Machine } from "./machine.ts";

/** Daytona hangs up on a longer message. */
const server = new WebSocketServer({ noServer: true, maxPayload: 64 * 1024 });
/** It queues 256 reads of the terminal for a client, and then drops the client. */
const queuedBytesMax = 256 * 4096;

/** The shell outlives its client, whose leaving does not end its input. Output with no client is dropped. */
export function openTerminal(machine: Machine, request: IncomingMessage, socket: Duplex, head: Buffer): void {
  server.handleUpgrade(request, socket, head, (client) => {
    const link = machine.link(socket);
    const shell = "exec /bin/bash --noprofile --norc -i -l";
    const terminal = machine.spawn("/usr/bin/script", ["-qef", "--echo", "always", "-c", shell, "/dev/null"]);
    client.on("error", () => {});
    client.send(JSON.stringify({ type: "control", status: "connected" }));
    client.on("message", (bytes: Buffer) => link.isSilent || terminal.stdin.write(bytes));
    terminal.stdout.on("data", (bytes: Buffer) => {
      if (client.bufferedAmount > queuedBytesMax) client.close(1008, "slow consumer");
      else if (!link.isSilent) client.send(bytes);
    });
    // Daytona does not wait for the last output either.
    terminal.on("exit", (exitCode) => {
      if (!link.isSilent) client.close(exitCode === 0 ? 1000 : 1011, JSON.stringify({ exitCode }));
    });
  });
}
