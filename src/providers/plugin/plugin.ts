import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { delays } from "../../limits.ts";
import { canonical } from "../../machines/core/digest.ts";
import { workspaceFailure } from "../../machines/workspace/failure.ts";
import type { Contract } from "../../machines/workspace/storage.ts";
import { supervised } from "../../troubles.ts";
import { connectionOver } from "../boundary.ts";
import type { PluginProvider, ProviderConnection } from "../connection.ts";
import { readContract, type Send } from "../reply.ts";
import { startWorker, type WorkerOptions } from "./worker.ts";

/** Settings of a plugin. */
export interface PluginOptions extends WorkerOptions {
  readonly name: string;
}

/** A provider that runs in a child process, whose program calls `serveProvider`. It is restarted whenever it ends. */
export function pluginProvider(options: PluginOptions): PluginProvider {
  if (!Array.isArray(options.command) || !options.command[0]) {
    throw new TypeError(`the command of the plugin ${options.name} must be a list, such as ["node", "worker.js"]`);
  }
  return { name: options.name, connect: (onContract) => supervise(options, onContract) };
}

function refuse(kind: "worker_unavailable" | "unavailable"): Send {
  return async () => ({ failure: workspaceFailure(kind) });
}

const supervise = Effect.fnUntraced(function* (
  options: PluginOptions,
  onContract: () => void,
): Effect.fn.Return<ProviderConnection, never, Scope.Scope> {
  let contract: Contract | null = null;
  let send = refuse("worker_unavailable");
  let restartMs: number = delays.firstWorkerRestartMs;

  function start() {
    const worker = startWorker(options, (value) => {
      const declared = readContract(value);
      send = declared === null ? refuse("unavailable") : worker.send;
      if (declared === null || canonical(declared) === canonical(contract)) return;
      contract = declared;
      onContract();
    });
    return worker;
  }

  const oneLife = Effect.acquireUseRelease(
    Effect.try(start),
    (worker) => Effect.promise(() => worker.exited),
    (worker) => Effect.promise(() => worker.stop()),
  );

  yield* Effect.gen(function* () {
    const started = performance.now();
    const ending = yield* Effect.orElseSucceed(oneLife, () => "its command or environment is invalid");
    send = refuse("worker_unavailable");
    if (performance.now() - started > delays.lastWorkerRestartMs) restartMs = delays.firstWorkerRestartMs;
    yield* Effect.logWarning("A workspace provider's worker is not running").pipe(
      Effect.annotateLogs({ provider: options.name, ending, restartMs }),
    );
    yield* Effect.sleep(restartMs);
    restartMs = Math.min(2 * restartMs, delays.lastWorkerRestartMs);
  }).pipe((life) => Effect.forkScoped(supervised(`the keeper of the plugin ${options.name}`, life)));

  return connectionOver(
    options.name,
    () => contract,
    (...call) => send(...call),
  );
});
