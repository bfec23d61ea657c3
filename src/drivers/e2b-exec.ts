import type * as E2b from "e2b";
import { execLimits } from "../limits.ts";
import { notRunning } from "./connection.ts";
import type { Execution, ResourceCall } from "./driver.ts";
import { keepAlive } from "./keep-alive.ts";
import { bootLine } from "./relay/program.ts";
import { type Channel, relay } from "./relay/relay.ts";
import { refuseIfForeign } from "./resource.ts";

/** Starts a command in a running sandbox, and puts the sandbox's timeout off for as long as it is connected. */
export async function execIn(
  sdk: typeof E2b,
  connection: E2b.ConnectionOpts,
  pauseAfterMs: number,
  call: ResourceCall & { command: readonly string[] },
): Promise<Execution> {
  const { sandbox, endAt } = await attach(sdk, connection, call);

  async function open(onStdout: (text: string) => void): Promise<Channel> {
    const over = new AbortController();
    // With a timeout E2B would kill the process, and by default the SDK keeps all of its output.
    const lasting = { background: true, stdin: true, timeoutMs: 0, retainOutput: false } as const;
    const process = await sandbox.commands.run(bootLine, { ...lasting, onStdout });
    // Not `sendStdin`: E2B writes each of those requests, bytes and all, to the sandbox's log.
    const input = sandbox.commands.streamInput(process.pid, { timeoutMs: 0, signal: over.signal });
    async function close(): Promise<void> {
      const overdue = setTimeout(() => over.abort(), execLimits.heartbeatMs).unref();
      await Promise.allSettled([input.close(), process.disconnect()]);
      clearTimeout(overdue);
    }
    return { send: (text) => input.send(text), close, closed: process.wait() };
  }

  async function renew(): Promise<void> {
    // This wakes nothing, but it would shorten a longer time that the host has set.
    if (Date.now() + pauseAfterMs > endAt) await sdk.Sandbox.setTimeout(sandbox.sandboxId, pauseAfterMs, connection);
  }

  const beat = keepAlive(Math.min(pauseAfterMs / 4, execLimits.e2bKeepAliveMsMax), renew);
  // A short command may be over before the first heartbeat, and the sandbox's time before that.
  if (endAt - Date.now() < pauseAfterMs / 2) beat();
  return relay(call, open, beat);
}

/** The SDK's `connect` would wake a sandbox that has just been paused, and its `getInfo` leaves the token out. */
async function attach(sdk: typeof E2b, connection: E2b.ConnectionOpts, call: ResourceCall) {
  const config = new sdk.ConnectionConfig(connection);
  const { data, response } = await new sdk.ApiClient(config).api.GET("/sandboxes/{sandboxID}", {
    params: { path: { sandboxID: call.ref } },
    signal: config.getSignal(undefined, call.signal),
  });
  if (response.status === 404) throw notRunning("gone");
  if (!data) throw Object.assign(new Error("E2B refused the look-up."), { statusCode: response.status });
  refuseIfForeign(call, data.metadata);
  if (data.state !== "running") throw notRunning("stopped");
  call.signal.throwIfAborted();
  const { sandboxID: sandboxId, domain, envdVersion, envdAccessToken } = data;
  const address = { sandboxId, sandboxDomain: domain ?? undefined, envdVersion, envdAccessToken };
  return { sandbox: new sdk.Sandbox({ ...connection, ...address }), endAt: Date.parse(data.endAt) };
}
