import { canonical, digest } from "../../machines/core/digest.ts";
import type { Agreement } from "../../machines/handover/agreement.ts";
import type { TurnIdentity } from "../../machines/run/runner.ts";
import { revocationEpoch } from "../state/credential.ts";
import { entryOf } from "../state/record.ts";
import type { Holder } from "./holder.ts";
import { credentialExpiry, here, type Store } from "./store.ts";

const same = (a: unknown, b: unknown): boolean => canonical(a) === canonical(b);

/** Records the intent to pass a warm agent to `to`. It replaces an intent that was never activated. */
export function attach(holder: Holder, from: TurnIdentity, to: TurnIdentity): Agreement {
  const { record } = holder.store;
  const held = record.handover?.receipt;
  if (held && same([held.from, held.to], [from, to])) return held;

  const earlier = entryOf(record, from.run)?.checkpoint;
  if (!same(record.identity, from)) throw new Error("The runner works for another run.");
  if (!holder.warm || !earlier) throw new Error("The runner has no warm agent.");
  if (!same({ ...from, run: to.run, turn: to.turn }, to) || entryOf(record, to.run)) {
    throw new Error("A handover passes to a new run and turn, and changes nothing else.");
  }

  const { lostSession: _ofEarlierRun, ...kept } = earlier;
  const checkpoint = { ...kept, run: to.run, failed: false };
  const expiresAt = credentialExpiry(record.waits?.lingerMs ?? 0);
  const agreement: Agreement = {
    from,
    to,
    session: checkpoint.session,
    attachDigest: digest({ from, to, checkpoint }),
    program: holder.seat.program,
    credential: { expiresAt, revocationEpoch: revocationEpoch(here) },
  };
  holder.store.write({
    handover: { receipt: agreement, phase: "attached", checkpoint },
    credentialExpiresAt: expiresAt,
  });
  return agreement;
}

/** Moves the recorded handover forward to `phase`, never back, and returns its agreement. */
export function advance(store: Store, agreement: Agreement, phase: "activated" | "confirmed"): Agreement {
  const { handover } = store.record;
  if (!handover || !same(handover.receipt, agreement)) throw new Error("The runner holds another agreement.");
  if (handover.phase === phase || handover.phase === "confirmed") return handover.receipt;
  if (agreement.credential.expiresAt <= Date.now()) throw new Error("The agreement's credential has expired.");
  if (agreement.credential.revocationEpoch !== revocationEpoch(here)) {
    throw new Error("The agreement's credential was revoked.");
  }
  store.write({ identity: handover.receipt.to, handover: { ...handover, phase } });
  return handover.receipt;
}
