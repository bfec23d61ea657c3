// A terminal, not a session. A session writes all output to a log on the sandbox's disk, which grows for as long as
// the command runs, and deleting it kills detached processes too. A terminal keeps nothing.
import { randomUUID } from "node:crypto";
import type { Sandbox } from "@daytona/sdk";
import { execLimits } from "../limits.ts";
import type { Execution, ResourceCall } from "./driver.ts";
import { keepAlive } from "./keep-alive.ts";
import { bootLine } from "./relay/program.ts";
import { type Channel, relay } from "./relay/relay.ts";

/** Starts a command in a running sandbox. */
export function execIn(sandbox: Sandbox, call: ResourceCall & { command: readonly string[] }): Promise<Execution> {
  async function open(hear: (text: string) => void): Promise<Channel> {
    const terminal = await sandbox.process.createPty({
      id: `moorline-${randomUUID()}`,
      onData: (bytes) => hear(Buffer.from(bytes).toString("latin1")),
    });
    // The space keeps it out of most shells' history.
    await terminal.sendInput(` ${bootLine}\n`);
    // Never `kill`, which takes every descendant with it.
    return { send: (text) => terminal.sendInput(text), close: () => terminal.disconnect(), closed: terminal.wait() };
  }

  // Ours have these timers off, but a registered sandbox has the host's.
  const stopsWhenIdle = Boolean(sandbox.autoStopInterval || sandbox.autoPauseInterval);
  const beat = stopsWhenIdle ? keepAlive(execLimits.keepAliveMs, () => sandbox.refreshActivity()) : () => {};
  return relay(call, open, beat);
}
