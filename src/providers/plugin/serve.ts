import { createBirpc } from "birpc";
import { delays } from "../../limits.ts";
import type { Provider } from "../provider.ts";
import { contractOf, sendTo } from "../reply.ts";
import type { SupervisorSide, WorkerSide } from "./protocol.ts";

/** Serves a provider to the supervisor that started this process, and ends the process when the supervisor goes. */
export function serveProvider(provider: Provider): void {
  if (process.send === undefined) {
    throw new Error(
      "this program is a workspace provider's worker: start it through pluginProvider({ name, command })",
    );
  }
  const send = sendTo(provider);
  const calls = new Map<number, AbortController>();
  const exitIfDone = () => {
    if (!process.connected && calls.size === 0) process.exit();
  };

  const worker: WorkerSide = {
    async call(id, operation, request) {
      const controller = new AbortController();
      calls.set(id, controller);
      const reply = await send(operation, request, controller.signal);
      calls.delete(id);
      exitIfDone();
      return reply;
    },
    abort: (id) => calls.get(id)?.abort(),
    ping: () => {},
  };
  const supervisor = createBirpc<SupervisorSide, WorkerSide>(worker, {
    post: (message) => process.send?.(message, undefined, undefined, () => {}),
    on: (listener) => process.on("message", listener),
    eventNames: ["declare"],
  });

  process.on("disconnect", () => {
    for (const call of calls.values()) call.abort();
    setTimeout(() => process.exit(), delays.workerStopMs);
    exitIfDone();
  });
  exitIfDone();
  void supervisor.declare(contractOf(provider));
}
