import { createHash } from "node:crypto";
import type { SandboxInfo } from "e2b";
import * as Schema from "effect/Schema";
import { limits } from "../limits.ts";
import type { DriverFailureReason } from "../machines/lease/failure.ts";
import { type AcquireCall, type Driver, DriverError, type ListedResource, type ResourceCall } from "./driver.ts";
import { execIn } from "./e2b-exec.ts";
import { fenced } from "./fence.ts";
import { Pauses } from "./pauses.ts";
import { hasLabels, refuseIfForeign, resourceName } from "./resource.ts";
import { failWith, loadSdk, readSpec, statusOf, usualReason } from "./sdk.ts";

const E2bSpec = Schema.Struct({
  template: Schema.optional(Schema.NonEmptyString),
  allowInternetAccess: Schema.optional(Schema.Boolean),
});

/** What a lease may ask of E2B. It has no say over the timeout's action, which could turn a stop into a destroy. */
export type E2bSpec = typeof E2bSpec.Type;

/** Settings of the E2B driver. */
export interface E2bDriverOptions {
  /** Defaults to E2B_API_KEY. */
  readonly apiKey?: string;
  readonly apiUrl?: string;
  /** Where the sandboxes themselves are reached, if not at E2B's domain. */
  readonly sandboxUrl?: string;
  /** How long after its last acquire, resume or open `exec` E2B pauses a sandbox. Defaults to an hour. */
  readonly pauseAfterMs?: number;
  /** For every lease, unless its spec says otherwise. */
  readonly defaults?: E2bSpec;
  /** Where to remember generations across restarts. */
  readonly stateDirectory?: string;
}

const hourMs = 3_600_000;

/** Sandboxes at E2B. A ref is a sandbox id. Needs the `e2b` package. */
export function e2bDriver(options: E2bDriverOptions = {}): Driver {
  const { apiKey, apiUrl, sandboxUrl, pauseAfterMs: timeoutMs = hourMs } = options;
  const load = () => loadSdk("e2b", () => import("e2b"));
  const sandboxes = async () => (await load()).Sandbox;
  // A retried create can make twins. In debug mode, which E2B_DEBUG turns on, `kill` sends nothing and says it did.
  const connection = (signal?: AbortSignal) =>
    ({
      apiKey,
      apiUrl,
      sandboxUrl,
      signal,
      retries: 0,
      debug: false,
      requestTimeoutMs: limits.sandboxRequestMsMax,
    }) as const;
  const fail = failWith("E2B", reasonOf);
  const pauses = new Pauses();

  const look = async ({ ref, signal }: ResourceCall): Promise<SandboxInfo | null> =>
    (await sandboxes()).getInfo(ref, connection(signal)).catch(nullIfGone).catch(fail);

  /** The sandbox that a call is about to change, once no pause of ours is under way in it. */
  async function take(call: ResourceCall): Promise<SandboxInfo | null> {
    const info = await look(call);
    if (!info) return null;
    refuseIfForeign(call, info.metadata);
    if (!pauses.has(info.sandboxId)) return info;
    await pauses.over(info.sandboxId);
    return take(call);
  }

  /** E2B drops a sandbox whose pause is cut off, so once this has begun it heeds no signal. */
  async function pause(call: ResourceCall, id: string, mode: "filesystem" | "full"): Promise<boolean | null> {
    const sdk = await sandboxes();
    await pauses.over(id);
    if (call.signal.aborted) throw new DriverError("timeout", "The call was given up before the pause.");
    const request = sdk.pause(id, { ...connection(), requestTimeoutMs: limits.sandboxPauseMsMax, mode });
    return pauses.track(id, request).catch(nullIfGone).catch(fail);
  }

  async function wake(call: ResourceCall): Promise<"running" | "gone"> {
    const connect = (await sandboxes()).connect(call.ref, { ...connection(call.signal), timeoutMs });
    if (await connect.catch(nullIfGone).catch(failWith("E2B", timedReasonOf))) return "running";
    if (!(await look(call))) return "gone";
    throw new DriverError("in_transition", "E2B cannot resume the sandbox just now.");
  }

  async function stop(call: ResourceCall): Promise<"stopped" | "gone"> {
    const info = await take(call);
    // E2B does not say whether a pause has kept the processes, nor whether it has finished. Only our own proves both.
    if (!info || (info.state === "paused" && (await wake(call)) === "gone")) return "gone";
    if (await pause(call, info.sandboxId, "filesystem")) return "stopped";
    if (!(await look(call))) return "gone";
    throw new DriverError("in_transition", "E2B cannot pause the sandbox just now.");
  }

  async function resume(call: ResourceCall): Promise<"running" | "gone"> {
    const before = await take(call);
    if (!before || (await wake(call)) === "gone") return "gone";
    if (before.state === "paused") return "running";
    const after = await look(call);
    if (!after) return "gone";
    if (+after.endAt >= Date.now() + timeoutMs - limits.sandboxShortfallMsMax) return "running";
    // The plan limits a sandbox's time since it last started, and only a pause sets that clock back.
    await pause(call, after.sandboxId, "full");
    return wake(call);
  }

  async function list({ labels, signal }: Parameters<Driver["list"]>[0]): Promise<ListedResource[]> {
    const pages = (await sandboxes()).list({ query: { metadata: labels, state: ["running", "paused"] } });
    const found: ListedResource[] = [];
    while (pages.hasNext) {
      for (const { sandboxId, metadata, startedAt } of await pages.nextItems(connection(signal)).catch(fail)) {
        if (hasLabels(metadata, labels)) found.push({ ref: sandboxId, labels: metadata, createdAt: +startedAt });
      }
    }
    return found;
  }

  async function acquire(call: AcquireCall): Promise<{ ref: string }> {
    const { template = "base", allowInternetAccess } = readSpec(E2bSpec, options.defaults, call.spec);
    // Without labels the list would match every sandbox of the account.
    const earlier = Object.keys(call.labels).length > 0 ? await list(call) : [];
    for (const { ref } of earlier) if ((await resume({ ...call, ref })) === "running") return { ref };
    const { sandboxId } = await (await sandboxes())
      .create(template, {
        ...connection(call.signal),
        idempotencyKey: createHash("sha256")
          .update(`${resourceName(call)} ${call.operationId}`)
          .digest("hex"),
        metadata: call.labels,
        allowInternetAccess,
        timeoutMs,
        // By default the timeout kills it, and traffic to a paused one must not undo our stop.
        lifecycle: { onTimeout: { action: "pause", mode: "filesystem" }, autoResume: false },
      })
      .catch(failWith("E2B", createReasonOf));
    return { ref: sandboxId };
  }

  const driver: Driver = {
    name: "e2b",
    acquire,
    async inspect(call) {
      const info = await look(call);
      if (!info) return "gone";
      if (info.state === "paused" && !pauses.has(info.sandboxId)) return "stopped";
      return info.state === "running" ? "running" : "in_transition";
    },
    stop,
    resume,
    async destroy(call) {
      if (!(await take(call))) return "gone";
      return (await (await sandboxes()).kill(call.ref, connection(call.signal)).catch(fail)) ? "destroyed" : "gone";
    },
    list,
    exec: async (call) => execIn(await load(), connection(), timeoutMs, call).catch(fail),
    whenIdle: () => pauses.allOver(),
  };
  return fenced(driver, { stateDirectory: options.stateDirectory });
}

// The SDK gives these errors a name in place of a status.
const reasonsByName: Readonly<Record<string, DriverFailureReason>> = {
  AuthenticationError: "unauthorized",
  RateLimitError: "capacity",
  ServiceBusyError: "unavailable",
  TemplateError: "image_missing",
};

function reasonOf(error: unknown): DriverFailureReason {
  return (error instanceof Error ? reasonsByName[error.name] : undefined) ?? usualReason(error);
}

/** For a request that carries `pauseAfterMs`, which the plan may not allow. */
const timedReasonOf = (error: unknown): DriverFailureReason =>
  statusOf(error) === 400 ? "invalid_spec" : reasonOf(error);

const createReasonOf = (error: unknown): DriverFailureReason =>
  statusOf(error) === 404 ? "image_missing" : timedReasonOf(error);

function nullIfGone(error: unknown): null {
  if (error instanceof Error && error.name === "SandboxNotFoundError") return null;
  throw error;
}
