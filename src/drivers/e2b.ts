import { createHash } from "node:crypto";
import * as Schema from "effect/Schema";
import { limits } from "../limits.ts";
import type { DriverFailureReason } from "../machines/lease/failure.ts";
import { type Driver, DriverError, type ListedResource, type ResourceCall } from "./driver.ts";
import { fenced } from "./fence.ts";
import { hasLabels, resourceName } from "./resource.ts";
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
  /** How long after each acquire or resume E2B pauses the sandbox. Defaults to an hour, which every plan allows. */
  readonly pauseAfterMs?: number;
  /** For every lease, unless its spec says otherwise. */
  readonly defaults?: E2bSpec;
  /** Where to remember generations across restarts. */
  readonly stateDirectory?: string;
}

const hourMs = 3_600_000;

/** Sandboxes at E2B, for hosted runs. A ref is a sandbox id. Needs the `e2b` package. */
export function e2bDriver(options: E2bDriverOptions = {}): Driver {
  const { apiKey, apiUrl, pauseAfterMs: timeoutMs = hourMs } = options;
  const sandboxes = async () => (await loadSdk("e2b", () => import("e2b"))).Sandbox;
  // A retried create can make twins. In debug mode, which E2B_DEBUG turns on, `kill` sends nothing and says it did.
  const connection = (signal: AbortSignal) =>
    ({ apiKey, apiUrl, signal, retries: 0, debug: false, requestTimeoutMs: limits.sandboxRequestMsMax }) as const;
  const fail = failWith("E2B", reasonOf);

  async function inspect({ ref, signal }: ResourceCall): ReturnType<Driver["inspect"]> {
    const info = await (await sandboxes()).getInfo(ref, connection(signal)).catch(nullIfGone).catch(fail);
    if (!info) return "gone";
    if (info.state === "paused") return "stopped";
    return info.state === "running" ? "running" : "in_transition";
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

  const driver: Driver = {
    name: "e2b",
    inspect,
    list,

    async acquire(call) {
      const { template = "base", allowInternetAccess } = readSpec(E2bSpec, options.defaults, call.spec);
      // Without labels the list would match every sandbox of the account.
      const earlier = Object.keys(call.labels).length > 0 ? await list(call) : [];
      for (const { ref } of earlier) if ((await inspect({ ...call, ref })) !== "gone") return { ref };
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
          lifecycle: { onTimeout: "pause", autoResume: false },
        })
        .catch(failWith("E2B", createReasonOf));
      return { ref: sandboxId };
    },

    async stop(call) {
      const pause = (await sandboxes()).pause(call.ref, { ...connection(call.signal), mode: "filesystem" });
      // It answers false for any conflict, not only when the sandbox is paused already.
      if (await pause.catch(nullIfGone).catch(fail)) return "stopped";
      const state = await inspect(call);
      if (state === "stopped" || state === "gone") return state;
      throw new DriverError("in_transition", "E2B cannot pause the sandbox just now.");
    },

    async resume(call) {
      const connect = (await sandboxes()).connect(call.ref, { ...connection(call.signal), timeoutMs });
      if (await connect.catch(nullIfGone).catch(fail)) return "running";
      if ((await inspect(call)) === "gone") return "gone";
      throw new DriverError("in_transition", "E2B cannot resume the sandbox just now.");
    },

    async destroy({ ref, signal }) {
      return (await (await sandboxes()).kill(ref, connection(signal)).catch(fail)) ? "destroyed" : "gone";
    },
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

function createReasonOf(error: unknown): DriverFailureReason {
  if (statusOf(error) === 404) return "image_missing";
  return statusOf(error) === 400 ? "invalid_spec" : reasonOf(error);
}

function nullIfGone(error: unknown): null {
  if (error instanceof Error && error.name === "SandboxNotFoundError") return null;
  throw error;
}
