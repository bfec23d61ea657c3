import { setTimeout as sleep } from "node:timers/promises";
import type { Daytona, Sandbox } from "@daytona/sdk";
import * as Schema from "effect/Schema";
import { delays, limits } from "../limits.ts";
import type { DriverFailureReason } from "../machines/lease/failure.ts";
import {
  type AcquireCall,
  type Driver,
  type DriverCall,
  DriverError,
  type ListedResource,
  type ResourceCall,
} from "./driver.ts";
import { fenced } from "./fence.ts";
import { hasLabels, resourceName } from "./resource.ts";
import { failWith, loadSdk, nullIfNotFound, readSpec, statusOf, usualReason } from "./sdk.ts";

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

type State = "running" | "stopped" | "gone" | "broken" | "in_transition";

const restingStates: Readonly<Record<string, State>> = {
  started: "running",
  stopped: "stopped",
  paused: "stopped",
  archived: "stopped",
  destroyed: "gone",
  error: "broken",
  build_failed: "broken",
};
const stateOf = (sandbox: Sandbox): State => restingStates[sandbox.state ?? ""] ?? "in_transition";
const timersOff = { autoStopInterval: 0, autoPauseInterval: 0, autoDeleteInterval: -1 } as const;
const pollMsMax = 2000;

/** Sandboxes at Daytona, for hosted runs. A ref is a sandbox id. Needs the `@daytona/sdk` package. */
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

  /** Waits out any change of state, asks for the one we want, and believes only what it reads afterwards. */
  async function bring<Goal extends State>(
    call: ResourceCall,
    goal: Goal,
    ask: (sandbox: Sandbox) => Promise<void>,
  ): Promise<Goal | "gone"> {
    let asked: { readonly refusal?: unknown } | undefined;
    for (let waitMs = 25; ; waitMs = Math.min(waitMs * 2, pollMsMax)) {
      const sandbox = await find(call.ref);
      if (!sandbox) return "gone";
      const state = stateOf(sandbox);
      if (state === goal) return goal;
      if (state === "broken" && goal !== "gone") throw new DriverError("outcome_unknown", "The sandbox has failed.");
      if (state !== "in_transition" && asked?.refusal) throw asked.refusal;
      call.signal.throwIfAborted();
      if (state === "in_transition" || asked) await sleep(waitMs, undefined, { signal: call.signal });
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
      .create({ ...spec, ...timersOff, name, labels: { ...call.labels } }, { timeout: secondsLeft(call) })
      // A repeat may be refused for its name, or for the quota that the first attempt used up.
      .catch(async (error: unknown) => {
        const earlier = [400, 403, 409].includes(statusOf(error) ?? 0) ? await find(name) : null;
        return earlier ?? failWith("Daytona", createReasonOf)(error);
      });
    if (!hasLabels(sandbox.labels, call.labels)) {
      throw new DriverError("invalid_spec", `A sandbox that is not this lease's is named ${name}; remove it.`);
    }
    if (stateOf(sandbox) !== "running" && (await resume({ ...call, ref: sandbox.id })) === "gone") {
      throw new DriverError("in_transition", "An earlier sandbox of this lease was still being destroyed.");
    }
    return { ref: sandbox.id };
  }

  async function stop(call: ResourceCall, sandbox: Sandbox): Promise<void> {
    const deleteAfterMinutes = sandbox.autoDeleteInterval ?? -1;
    if (deleteAfterMinutes === 0) {
      throw new DriverError("invalid_spec", "Stopping would delete the sandbox; set its autoDeleteInterval to -1.");
    }
    if (deleteAfterMinutes > 0) await sandbox.setAutoDeleteInterval(timersOff.autoDeleteInterval);
    await sandbox.stop(secondsLeft(call));
  }

  async function destroy(call: ResourceCall): Promise<"destroyed" | "gone"> {
    if (!(await find(call.ref))) return "gone";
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

  const driver: Driver = {
    name: "daytona",
    acquire: (call) => acquire(call).catch(fail),
    async inspect({ ref }) {
      const sandbox = await find(ref).catch(fail);
      const state = sandbox ? stateOf(sandbox) : "gone";
      return state === "broken" ? "in_transition" : state;
    },
    stop: (call) => bring(call, "stopped", (sandbox) => stop(call, sandbox)).catch(fail),
    resume: (call) => resume(call).catch(fail),
    destroy: (call) => destroy(call).catch(fail),
    list: (query) => list(query).catch(fail),
  };
  return fenced(driver, { stateDirectory: options.stateDirectory });
}

/** Never zero, which to the SDK means no limit. */
const secondsLeft = ({ deadline }: DriverCall): number =>
  Math.max(1, Math.min(deadline - Date.now(), delays.providerCallMs)) / 1000;

/** Such a refusal may only mean that somebody else got there first. */
function keepIfAboutState(refusal: unknown): { refusal: unknown } {
  if ([400, 404, 409].includes(statusOf(refusal) ?? 0)) return { refusal };
  throw refusal;
}

function reasonOf(error: unknown): DriverFailureReason {
  if (!(error instanceof Error)) return "outcome_unknown";
  if (error.name === "DaytonaAuthenticationError") return "unauthorized";
  // Only its text tells a full quota from a bad request or a missing right.
  const isQuota = [400, 403].includes(statusOf(error) ?? 0) && /quota|limit exceeded/i.test(error.message);
  return isQuota || error.name === "DaytonaQueueTimeoutError" ? "capacity" : usualReason(error);
}

function createReasonOf(error: unknown): DriverFailureReason {
  const reason = reasonOf(error);
  if (reason !== "outcome_unknown" || ![400, 404, 422].includes(statusOf(error) ?? 0)) return reason;
  if (/snapshot.*not found/i.test(String(error))) return "image_missing";
  return statusOf(error) === 404 ? reason : "invalid_spec";
}
