import * as Schema from "effect/Schema";
import { digest } from "../core/digest.ts";
import { type Checkpoint, type Liveness, Program, TurnIdentity } from "../run/runner.ts";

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

/** What a dead runner's directory says about a handover. Reading it changes no byte. */
export interface HandoverState {
  /** Null when the journal is missing or fails its own checksum. */
  readonly journal: {
    /** Of the file's bytes. */
    readonly digest: string;
    readonly identity: TurnIdentity;
    readonly handover: { readonly receipt: Receipt; readonly phase: "attached" | "activated" | "confirmed" } | null;
    readonly checkpoint: Checkpoint | null;
    readonly credential: Receipt["credential"];
  } | null;
  /** The whole directory is gone, so there is nothing in it to keep. */
  readonly vanished: boolean;
  /** Of the checkpoint's processes, taken together. */
  readonly processes: Liveness;
  /** Setting the directory aside was begun and not finished. */
  readonly archivePending: boolean;
  /** Clearing the directory out was begun and not finished. */
  readonly cleanupPending: boolean;
}
