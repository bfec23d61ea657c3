import * as Schema from "effect/Schema";
import { digest } from "../core/digest.ts";
import { Program, TurnIdentity } from "../run/runner.ts";

/** What node and runner each keep of a handover. Both must hold the same one. */
export const Receipt = Schema.Struct({
  from: TurnIdentity,
  to: TurnIdentity,
  session: Schema.String,
  /** The digest of the runner's answer to `attach`. */
  attachDigest: Schema.String,
  program: Program,
  credential: Schema.Struct({ expiresAt: Schema.Finite, revocationEpoch: Schema.Int }),
});
export type Receipt = typeof Receipt.Type;

export function handoverId(receipt: Receipt): string {
  return digest(receipt);
}
