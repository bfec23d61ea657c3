import * as Effect from "effect/Effect";
import type { Attempt } from "../../actors/hosted.ts";
import type { Fx } from "../../errors.ts";
import { readPayload } from "../../sql/reads.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { StartRun } from "./inputs.ts";

/** A run's `input` payload. */
export interface StoredInput {
  readonly input?: unknown;
  readonly command?: readonly string[];
  readonly acp?: (typeof StartRun.Type)["acp"];
  readonly env?: Readonly<Record<string, string>>;
  /** Names only. Their values are looked up as the agent starts. */
  readonly secrets?: readonly string[];
}

export function storedInput({ database }: Toolbox, { tenant, id }: Attempt): Fx<StoredInput> {
  return Effect.map(database.run(readPayload, { tenant, kind: "run", id, name: "input" }), (body) => body ?? {});
}
