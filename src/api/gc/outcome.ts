import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import { delays } from "../../limits.ts";
import type { Until } from "../following.ts";
import { type Fx } from "../gateway.ts";
import type { Explanation } from "../views.ts";

/** Waits a while for what comes of a decision. With no supervisor to act on it, the answer is none. */
export type OutcomeOf = <K extends "workspace" | "sweep">(key: {
  tenant: string;
  kind: K;
  id: string;
}) => Fx<Option.Option<Explanation<K>>>;

export function makeOutcomeOf(until: Until): OutcomeOf {
  return (key) =>
    Effect.timeoutOption(
      until(key, ({ wait }) => wait === null || wait.stuck),
      delays.collectWaitMs,
    );
}
