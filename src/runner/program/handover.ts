import { canonical, digest } from "../../machines/core/digest.ts";
import type { Receipt } from "../../machines/handover/receipt.ts";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import { revocationEpoch } from "../state/credential.ts";
import { recordOf } from "../state/journal.ts";
import type { Holder } from "./holder.ts";
import { credentialExpiry, here, type Store } from "./store.ts";

const same = (a: unknown, b: unknown): boolean => canonical(a) === canonical(b);

/** Journals the intent to pass a warm agent to `to`. It replaces an intent that was never activated. */
export function attach(holder: Holder, from: TurnIdentity, to: TurnIdentity): Receipt {
  const { journal } = holder.store;
  const held = journal.handover?.receipt;
  if (held && same([held.from, held.to], [from, to])) return held;

  const earlier = recordOf(journal, from.run)?.checkpoint;
  if (!same(journal.identity, from)) throw new Error("The runner works for another run.");
  if (!holder.warm || !earlier) throw new Error("The runner has no warm agent.");
  if (!same({ ...from, run: to.run, turn: to.turn }, to) || recordOf(journal, to.run)) {
    throw new Error("A handover passes to a new run and turn, and changes nothing else.");
  }

  const checkpoint = { ...earlier, run: to.run, failed: false };
  const expiresAt = credentialExpiry(journal.waits?.lingerMs ?? 0);
  const receipt: Receipt = {
    from,
    to,
    session: checkpoint.session,
    attachDigest: digest({ from, to, checkpoint }),
    program: holder.seat.program,
    credential: { expiresAt, revocationEpoch: revocationEpoch(here) },
  };
  holder.store.write({ handover: { receipt, phase: "attached", checkpoint }, credentialExpiresAt: expiresAt });
  return receipt;
}

/** Moves the journalled handover forward to `phase`, never back, and returns its receipt. */
export function advance(store: Store, receipt: Receipt, phase: "activated" | "confirmed"): Receipt {
  const { handover } = store.journal;
  if (!handover || !same(handover.receipt, receipt)) throw new Error("The runner holds another receipt.");
  if (handover.phase === phase || handover.phase === "confirmed") return handover.receipt;
  if (receipt.credential.expiresAt <= Date.now()) throw new Error("The receipt's credential has expired.");
  if (receipt.credential.revocationEpoch !== revocationEpoch(here)) {
    throw new Error("The receipt's credential was revoked.");
  }
  store.write({ identity: handover.receipt.to, handover: { ...handover, phase } });
  return handover.receipt;
}
