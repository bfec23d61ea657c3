import * as Schema from "effect/Schema";
import { digest } from "../core/digest.ts";
import { type Checkpoint, type Liveness, Program, TurnIdentity } from "../run/runner.ts";

/** What node and runner each keep of a handover. Both must hold the same one. */
export const Agreement = Schema.Struct({
  from: TurnIdentity,
  to: TurnIdentity,
  session: Schema.String,
  /** The digest of the runner's answer to `attach`. */
  attachDigest: Schema.String,
  program: Program,
  credential: Schema.Struct({ expiresAt: Schema.Finite, revocationEpoch: Schema.Int }),
});
export type Agreement = typeof Agreement.Type;

export function handoverId(agreement: Agreement): string {
  return digest(agreement);
}

/** What a dead runner's directory says about a handover. Reading it changes no byte. */
export interface HandoverState {
  /** Null when the record is missing or fails its own checksum. */
  readonly record: {
    /** Of the file's bytes. */
    readonly digest: string;
    readonly identity: TurnIdentity;
    readonly handover: { readonly receipt: Agreement; readonly phase: "attached" | "activated" | "confirmed" } | null;
    readonly checkpoint: Checkpoint | null;
    readonly credential: Agreement["credential"];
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
