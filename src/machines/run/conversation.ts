import { Conversation } from "../task/protocol.ts";
import { RunContext } from "./protocol.ts";

/** The session to take up, if the run is to, and the sandbox that holds it is the one that the run has. */
export function sessionToContinue({ earlier, agent, leases }: RunContext): string | undefined {
  return earlier?.agent === agent && earlier.lease === leases[0]?.id ? earlier.session : undefined;
}

/** What the task remembers of a run's agent for the next. */
export function conversationOf({ spec, agent, session, leases }: RunContext): Conversation | undefined {
  const lease = leases[0]?.id;
  return spec.execution === "acp" && session !== null && lease ? { agent, session, lease } : undefined;
}

export function wantsToContinue({ spec, wake }: RunContext): boolean {
  return spec.execution === "acp" && (wake !== null || spec.continues === true);
}

/** Whether a run's agent remembers an earlier run, and if it was meant to and does not, why. */
export function continuity(context: RunContext): { readonly continued: boolean; readonly note: string | null } {
  const { earlier, agent, session, turn, lostSession, startedAt } = context;
  const fresh = (note: string | null) => ({ continued: false, note });
  if (lostSession === "agent_lost_it") return fresh("the agent no longer had the session, so a new one was started");
  if (lostSession) return fresh("the agent cannot take a session up again, so a new one was started");
  if (turn > 1 || (session !== null && session === earlier?.session)) return { continued: true, note: null };
  if (!wantsToContinue(context) || startedAt === null || sessionToContinue(context) !== undefined) return fresh(null);
  if (earlier === undefined) return fresh("no earlier run of its task had a session");
  return fresh(
    earlier.agent === agent
      ? "it does not have the earlier run's sandbox, which is gone or whose policy allows no reuse"
      : `the earlier session was that of the agent ${earlier.agent}`,
  );
}
