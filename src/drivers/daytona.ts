import { setTimeout as sleep } from "node:timers/promises";
import type { Daytona, Sandbox } from "@daytona/sdk";
import * as Schema from "effect/Schema";
import { delays, limits } from "../limits.ts";
import { notRunning } from "./connection.ts";
import {
  createReasonOf,
  hasFailedMeanwhile,
  mayHaveSandbox,
  reasonOf,
  recoversInPlace,
  type State,
  stateOf,
} from "./daytona-answers.ts";
import { execIn } from "./daytona-exec.ts";
import {
  type AcquireCall,
  type Driver,
  type DriverCall,
  DriverError,
  type Execution,
  type ListedResource,
  labelKeys,
  type ResourceCall,
} from "./driver.ts";
import { fenced } from "./fence.ts";
import { hasLabels, refuseIfForeign, resourceName } from "./resource.ts";
import { failWith, loadSdk, nullIfNotFound, readSpec, statusOf } from "./sdk.ts";

const DaytonaSpec = Schema.Struct({
  snapshot: Schema.optional(Schema.NonEmptyString),
  user: Schema.optional(Schema.NonEmptyString),
  networkBlockAll: Schema.optional(Schema.Boolean),
  networkAllowList: Schema.optional(Schema.NonEmptyString),
});

/** What a lease may ask of Daytona. It has no say over the timers, which could turn a stop into a destroy. */
export type DaytonaSpec = typeof DaytonaSpec.Type;

/** Settings of the Daytona driver. */
export interface DaytonaDriverOptions {
  /** Defaults to DAYTONA_API_KEY. */
  readonly apiKey?: string;
  readonly apiUrl?: string;
  /** The region. */
  readonly target?: string;
  /** For every lease, unless its spec says otherwise. */
  readonly defaults?: DaytonaSpec;
  /** Where to remember generations across restarts. */
  readonly stateDirectory?: string;
}

// A stopped sandbox counts against the disk quota until it is archived, which by default takes a week.
const timers = {
  autoStopInterval: 0,
  autoPauseInterval: 0,
  autoDeleteInterval: -1,
  autoArchiveInterval: delays.archiveMs / 60_000,
} as const;
const pollMsMax = 2000;

/** Sandboxes at Daytona. A ref is a sandbox id. Needs the `@daytona/sdk` package. */
export function daytonaDriver(options: DaytonaDriverOptions = {}): Driver {
  const { apiKey, apiUrl, target } = options;
  const fail = failWith("Daytona", reasonOf);
  let client: Daytona | undefined;

  async function daytona(): Promise<Daytona> {
    const sdk = await loadSdk("@daytona/sdk", () => import("@daytona/sdk"));
    // Otherwise it holds a WebSocket open for ever, and waits a day for an answer.
    const quiet = { useDeprecatedPolling: true, requestTimeoutMs: limits.sandboxRequestMsMax };
    client ??= new sdk.Daytona({ apiKey, apiUrl, target, ...quiet });
    return client;
  }

  async function find(idOrName: string): Promise<Sandbox | null> {
    const sandbox = await (await daytona()).get(idOrName).catch(nullIfNotFound);
    return sandbox && stateOf(sandbox) !== "gone" ? sandbox : null;
  }

  /** The sandbox that a call is about to change. */
  async function take(call: ResourceCall): Promise<Sandbox | null> {
    const sandbox = await find(call.ref);
    refuseIfForeign(call, sandbox?.labels);
    call.signal.throwIfAborted();
    return sandbox;
  }

  /** Waits out any change of state, asks for the one we want, and believes only what it reads afterwards. */
  async function bring<Goal extends State>(
    call: ResourceCall,
    goal: Goal,
    ask: (sandbox: Sandbox) => Promise<void>,
  ): Promise<Goal | "gone"> {
    let asked: { readonly refusal?: unknown } | undefined;
    let triedRecovery = false;
    for (let waitMs = 25; ; waitMs = Math.min(waitMs * 2, pollMsMax)) {
      const sandbox = await take(call);
      if (!sandbox) return "gone";
      const state = stateOf(sandbox);
      if (state === goal) return goal;
      if (state === "failed" && goal !== "gone") {
        if (triedRecovery || !recoversInPlace(sandbox))
          throw new DriverError("resource_failed", "The sandbox has failed.");
        [triedRecovery, asked] = [true, undefined];
        // The next look tells what came of it.
        await sandbox.recover(secondsLeft(call)).catch(() => {});
      } else if (state !== "in_transition" && asked?.refusal) throw asked.refusal;
      else if (state === "in_transition" || asked) await sleep(waitMs, undefined, { signal: call.signal });
      else asked = await ask(sandbox).then(() => ({}), keepIfAboutState);
    }
  }

  const resume = (call: ResourceCall) => bring(call, "running", (sandbox) => sandbox.start(secondsLeft(call)));

  async function acquire(call: AcquireCall): Promise<{ ref: string }> {
    const spec = readSpec(DaytonaSpec, options.defaults, call.spec);
    const name = resourceName(call);
    const sdk = await daytona();
    call.signal.throwIfAborted();
    const sandbox = await sdk
      .create({ ...spec, ...timers, name, labels: { ...call.labels } }, { timeout: secondsLeft(call) })
      .catch(async (error: unknown) => {
        const made = mayHaveSandbox(error) ? await find(name) : null;
        return made ?? failWith("Daytona", createReasonOf)(error);
      });
    if (!hasLabels(sandbox.labels, call.labels)) {
      throw new DriverError("invalid_spec", `A sandbox that is not this lease's is named ${name}; remove it.`);
    }
    if (stateOf(sandbox) !== "running") await startNew({ ...call, ref: sandbox.id });
    return { ref: sandbox.id };
  }

  async function startNew(call: ResourceCall): Promise<void> {
    const state = await resume(call).catch(async (error: unknown) => {
      // No run has worked in it, and it holds the name that the next attempt needs.
      if (error instanceof DriverError && error.reason === "resource_failed") await destroy(call);
      throw error;
    });
    if (state === "gone") {
      throw new DriverError("in_transition", "An earlier sandbox of this lease was still being destroyed.");
    }
  }

  async function stop(call: ResourceCall): Promise<"stopped" | "gone"> {
    const found = await take(call);
    if (!found) return "gone";
    const { autoDeleteInterval = -1, autoArchiveInterval = 0, labels } = found;
    if (autoDeleteInterval > 0) await found.setAutoDeleteInterval(timers.autoDeleteInterval);
    // Ours, but made by a version that left this at the default. A registered one keeps the host's choice.
    if (labels?.[labelKeys.lease] && autoArchiveInterval > timers.autoArchiveInterval) {
      await found.setAutoArchiveInterval(timers.autoArchiveInterval);
    }
    return bring(call, "stopped", async (sandbox) => {
      if (sandbox.autoDeleteInterval === 0) {
        throw new DriverError("invalid_spec", "Stopping would delete the sandbox; set its autoDeleteInterval to -1.");
      }
      await sandbox.stop(secondsLeft(call));
    });
  }

  async function destroy(call: ResourceCall): Promise<"destroyed" | "gone"> {
    if (!(await take(call))) return "gone";
    await bring(call, "gone", (sandbox) => sandbox.delete(secondsLeft(call)));
    return "destroyed";
  }

  async function list({ labels: wanted, signal }: Parameters<Driver["list"]>[0]): Promise<ListedResource[]> {
    const found: ListedResource[] = [];
    for await (const sandbox of (await daytona()).list({ labels: wanted })) {
      signal.throwIfAborted();
      const { id: ref, labels, createdAt } = sandbox;
      if (stateOf(sandbox) === "gone" || !hasLabels(labels, wanted)) continue;
      // One of unknown age counts as new, which keeps a sweep away from it.
      found.push({ ref, labels, createdAt: createdAt ? Date.parse(createdAt) : Date.now() });
    }
    return found;
  }

  async function exec(call: ResourceCall & { command: readonly string[] }): Promise<Execution> {
    const sandbox = await take(call);
    if (!sandbox || stateOf(sandbox) !== "running") throw notRunning(sandbox ? stateOf(sandbox) : "gone");
    return execIn(sandbox, call);
  }

  const driver: Driver = {
    name: "daytona",
    acquire: (call) => acquire(call).catch(fail),
    async inspect({ ref }) {
      const sandbox = await find(ref).catch(fail);
      const state = sandbox ? stateOf(sandbox) : "gone";
      if (state === "paused") return "stopped";
      return state === "failed" ? "in_transition" : state;
    },
    stop: (call) => stop(call).catch(fail),
    resume: (call) => resume(call).catch(fail),
    destroy: (call) => destroy(call).catch(fail),
    list: (query) => list(query).catch(fail),
    exec: (call) => exec(call).catch(fail),
  };
  return fenced(driver, { stateDirectory: options.stateDirectory });
}

/** Never zero, which to the SDK means no limit. */
const secondsLeft = ({ deadline }: DriverCall): number =>
  Math.max(1, Math.min(deadline - Date.now(), delays.providerCallMs)) / 1000;

/** Such a refusal may only mean that somebody else got there first, or that the sandbox has failed. */
function keepIfAboutState(refusal: unknown): { refusal: unknown } {
  if ([400, 404, 409].includes(statusOf(refusal) ?? 0) || hasFailedMeanwhile(refusal)) return { refusal };
  throw refusal;
}
