import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { continuity } from "../../machines/run/conversation.ts";
import { ApprovalRequest, Usage } from "../../machines/run/runner.ts";
import { readPayload } from "../../sql/reads.ts";
import { askedBy } from "./approvals.ts";

const { String: Text, Boolean: Flag, NullOr, Struct } = Schema;

/** What a run's explanation says of its agent. */
export const AgentView = Struct({
  /** An ACP agent's last message. */
  answer: NullOr(Text),
  usage: NullOr(Usage),
  /** What it waits for a person to allow. */
  approval: NullOr(Struct({ ...ApprovalRequest.fields, askedAt: Text, expiresAt: Text })),
  /** It remembers an earlier run. If it was meant to and does not, the note says why. */
  sessionContinued: Flag,
  sessionNote: NullOr(Text),
  /** Set if its permission policy may not bind it. */
  permissionsNote: NullOr(Text),
});

export function approvalPayload(id: string): string {
  return `approval/${id}`;
}

export const agentView: (run: EntityOf<"run">, reader: Reader) => Fx<typeof AgentView.Type> = Effect.fnUntraced(
  function* (entity, { tenant, run }) {
    const { id, context } = entity;
    const { spec, exit, mayNotAsk } = context;
    const payload = (name: string) => run(readPayload, { tenant, kind: "run", id, name });
    const waiting = askedBy(entity);
    const details =
      waiting && ((yield* payload(approvalPayload(waiting.id))) as Pick<ApprovalRequest, "input" | "diff"> | null);
    const { continued, note } = continuity(context);
    return {
      answer: spec.execution === "acp" && exit !== null ? ((yield* payload("answer")) as string | null) : null,
      usage: context.usage ?? exit?.usage ?? null,
      approval: waiting && { ...waiting, input: details?.input ?? null, diff: details?.diff ?? [] },
      sessionContinued: continued,
      sessionNote: note,
      permissionsNote: mayNotAsk ? "this agent may act without asking, so the permission policy may not bind it" : null,
    };
  },
);
