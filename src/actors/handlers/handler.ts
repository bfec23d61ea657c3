import type * as Effect from "effect/Effect";
import type { Config } from "../../config.ts";
import type { MoorlineError } from "../../errors.ts";
import type { Calls, Result } from "../../machines/core/chart.ts";
import type { Database } from "../../sql/database.ts";
import type { Doubt } from "../claim.ts";
import type { NodeState } from "../node.ts";

/** What handlers work with. */
export interface Toolbox {
  readonly config: Config["Service"];
  readonly database: Database["Service"];
  readonly node: NodeState;
}

/** Which entity a call is for. */
export interface Occasion {
  readonly tenant: string;
  readonly id: string;
  /** The entity's context as this attempt begins. */
  readonly context: unknown;
  /** Set when an earlier attempt at this call was cut short, and may have been made. */
  readonly doubt: Doubt | null;
  /** Whether the node's claim still stands. Ask again after any wait that comes before an outside call. */
  readonly isClaimed: () => boolean;
}

/** One handler for each of a machine's effects. A failure here is ours, not the far side's, and restarts the actor. */
export type Handlers<C extends Calls> = {
  readonly [K in keyof C]: (params: C[K]["params"], occasion: Occasion) => Effect.Effect<Result<C[K]>, MoorlineError>;
};
