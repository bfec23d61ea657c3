import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";
import type { Message, Moment } from "../core/entity.ts";
import { lane, needs } from "../core/lanes.ts";
import { toEnsured, toNew } from "../core/protocols.ts";
import type { Meta } from "../core/states.ts";
import { runnerNeeds } from "../run/needs.ts";
import type { Runner } from "../run/runner.ts";
import type { Notices } from "./notices.ts";

export const ErrandContext = Schema.Struct({
  id: Schema.String,
  /** A hook's name, `clearRunner`, `rollCall` or `carry`. */
  job: Schema.String,
  lane: Schema.String,
  input: Schema.Unknown,
  failures: Schema.Int,
});
export type ErrandContext = typeof ErrandContext.Type;

export type ErrandEvent = { type: "open" } | { type: "retry" } | { type: "discard" };

export type ErrandCalls = {
  perform: { params: { lane: string; job: string; input: unknown }; results: { done: Nothing; failed: Nothing } };
};

/** Tells one of the host's hooks, at least once, if the host has declared it. `key` is unique to the change. */
export function announce<H extends keyof Notices>(
  { hooks }: Moment,
  hook: H,
  key: readonly unknown[],
  input: Omit<Notices[H], "signals">,
): Message | null {
  if (!hooks.includes(hook)) return null;
  const context = { id: derivedId("errand", hook, key), job: hook, lane: lane(needs.hook(hook)), input, failures: 0 };
  return toNew("errand", context, { type: "open" });
}

/** Removes the directory of a runner that is no longer needed. One on no host goes with its sandbox. */
export function clearRunner(runner: Runner, host: string | null): Message | null {
  if (host === null) return null;
  const id = derivedId("errand", "clearRunner", runner.id);
  return toEnsured(
    "errand",
    { id, job: "clearRunner", lane: lane(runnerNeeds.runner, host), input: runner, failures: 0 },
    { type: "open" },
  );
}

/**
 * Takes a message to one of the host's own kinds. Only a node that has the kind serves the lane, and whatever the
 * host's machine makes of the message, its sender is not disturbed.
 */
export function carry(key: readonly unknown[], message: Message): Message {
  const id = derivedId("errand", "carry", message.kind, message.id, key);
  const context = { id, job: "carry", lane: lane(needs.kind(message.kind)), input: message, failures: 0 };
  return toNew("errand", context, { type: "open" });
}

export function carriedBy({ job, input }: ErrandContext): Message | null {
  return job === "carry" ? (input as Message) : null;
}

/** Asks whether any supervisor is alive on a machine. Doing nothing is its answer, which every release can give. */
export function rollCall(id: string, host: string): Message {
  const context = { id, job: "rollCall", lane: lane(needs.database, host), input: null, failures: 0 };
  return toNew("errand", context, { type: "open" });
}

export type ErrandTag = "ended";
export type ErrandStatus = "pending" | "done";
export type ErrandMeta = Meta<ErrandContext, ErrandTag, ErrandStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    errand: { context: ErrandContext; event: ErrandEvent; calls: ErrandCalls; tag: ErrandTag; status: ErrandStatus };
  }
}
