import { canonical, digest } from "../core/digest.ts";
import type { RunContext } from "../run/protocol.ts";
import type { Program } from "../run/runner.ts";
import { scopeOf } from "../run/settlement.ts";
import type { Agreement, HandoverState } from "./agreement.ts";
import type { HandoverContext } from "./protocol.ts";

/** All that a recovery is judged on. It is gathered afresh before every step. */
interface Facts {
  readonly handover: HandoverContext;
  /** Both runs and the time, read while holding their task's lock. */
  readonly run: RunContext | null;
  readonly earlier: RunContext | null;
  readonly earlierHasEnded: boolean;
  readonly now: number;
  readonly node: string;
  readonly directory: HandoverState;
  /** The runner that would be started. */
  readonly program: Program;
}

/** Each check, in order, and what must hold. In these stored codes, `journal` is the record and `receipt` the agreement. */
const checks = {
  cleanup_archive_pending: ({ directory }) => !directory.archivePending,
  cleanup_uncommitted: ({ directory }) => !directory.cleanupPending,

  claim_missing: ({ run }) => Boolean(run?.claim),
  claim_kind: ({ run }) => run?.claim?.kind === "resume_dead_runner",
  claim_expired: ({ run, now }) => now < (run?.claim?.expiresAt ?? 0),
  claim_generation: ({ run, handover }) => run?.claim?.generation === handover.claim?.generation,
  claim_owner: ({ run, node }) => run?.claim?.owner === node,

  run_runner: ({ run, handover }) =>
    run?.runner?.id === handover.runner.id && handover.to.runner === handover.runner.id,

  earlier_run_missing: ({ earlier }) => earlier !== null,
  earlier_run_active: ({ earlierHasEnded }) => earlierHasEnded,
  earlier_run_scope: ({ earlier, run }) => earlier !== null && run !== null && scopeOf(earlier) === scopeOf(run),
  earlier_run_agent: ({ earlier, run }) => earlier?.agent === run?.agent,
  earlier_run_runner: ({ earlier, handover }) => earlier?.runner?.id === handover.runner.id,

  journal_unreadable: ({ directory }) => directory.record !== null,
  checkpoint_run: ({ directory, handover }) => directory.record?.checkpoint?.run === handover.to.run,
  checkpoint_no_processes: ({ directory }) => Boolean(directory.record?.checkpoint?.processes.length),
  checkpoint_process_alive: ({ directory }) => directory.processes === "dead",

  receipt_differs: ({ directory, handover }) =>
    handover.receipt !== null && canonical(directory.record?.handover?.receipt) === canonical(handover.receipt),
  journal_changed: ({ directory, handover }) =>
    (handover.journalDigest ?? directory.record?.digest) === directory.record?.digest,
  credential_expired: ({ handover, now }) => now < (handover.receipt?.credential.expiresAt ?? 0),
  credential_revoked: ({ directory, handover }) =>
    directory.record?.credential.revocationEpoch === handover.receipt?.credential.revocationEpoch,

  program_changed: ({ program, handover }) => program.digest === handover.receipt?.program.digest,
} satisfies Record<string, (facts: Facts) => boolean>;

export type Check = keyof typeof checks;

/** The first check that fails, or null if recovery is admitted. */
export function disprove(facts: Facts): Check | null {
  return (Object.keys(checks) as Check[]).find((check) => !checks[check](facts)) ?? null;
}

/**
 * What a dead runner's record says of an `attach` whose answer was never stored. There is no second copy of the
 * agreement to compare with, so it must be the one that follows from what the database and the rest of the record hold.
 */
export function findAgreement(
  { from, to, runner }: HandoverContext,
  { tenant, run }: { readonly tenant: string; readonly run: RunContext | null },
  { record, vanished }: HandoverState,
): Agreement | Check | null {
  if (record === null) return vanished ? null : "journal_unreadable";
  const { handover, checkpoint, credential, identity } = record;
  const parties = { from: { tenant, ...from }, to: { tenant, ...to } };
  if (canonical(identity) !== canonical(parties.from)) return "receipt_differs";
  // All that it can hold besides is the handover to the earlier run, or one to a run that then gave up.
  const isEarlier = handover?.receipt.to.run !== to.run && checkpoint?.run !== to.run;
  if (handover === null || (isEarlier && handover.receipt.to.run === checkpoint?.run)) return null;
  const expected = {
    ...parties,
    session: run?.session,
    attachDigest: digest({ ...parties, checkpoint }),
    program: runner.program,
    credential: { ...credential, revocationEpoch: handover.receipt.credential.revocationEpoch },
  };
  return canonical(handover.receipt) === canonical(expected) ? handover.receipt : "receipt_differs";
}

export function refusalCode(check: string): "cleanup_quarantined" | "warm_transition_recovery_unproven" {
  return check.startsWith("cleanup_") ? "cleanup_quarantined" : "warm_transition_recovery_unproven";
}
