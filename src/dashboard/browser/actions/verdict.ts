// That a command was accepted says little: a retry may fail again. This says what came of it.
import type { Tone } from "../parts/badges.tsx";
import { isSetback } from "../parts/journal.tsx";
import { fullSentence, sentence, words } from "../parts/text.ts";
import type { Explanation, JournalEntry } from "../server/answers.ts";
import type { Attempt } from "./attempts.ts";

/** The target as it was read after an attempt, and its journal since then, oldest first. */
export interface Aftermath {
  readonly entity: Explanation;
  readonly entries: readonly JournalEntry[];
}

export interface Verdict {
  readonly tone: Tone;
  readonly headline: string;
  readonly detail?: string | undefined;
}

/** These are done once they have committed. */
const immediate: Partial<Record<Attempt["verb"], string>> = {
  approve: "Approved: the agent may go ahead.",
  deny: "Denied: the agent has been told.",
  trigger: "Triggered: the task is being woken.",
  clear: "Cleared: the monitor will not wake its task.",
  release: "Released: the task's next run may start.",
  resolve: "Resolved: the run has let go of what it held.",
  signal: "The signal was sent.",
};

/** An entity with one of these is on its way to another. */
const passing = ["acquiring", "pending_cleanup", "reserved", "restoring", "closed", "removing", "erasing", "pending"];

/** After such a failure, the supervisor may have been away, or the command may have committed all the same. */
const doubtful = ["unanswered", "unavailable", "database_unavailable", "outcome_unknown"];

function standing(entity: Explanation): string {
  return words(entity.kind === "lease" && entity.status !== "active" ? entity.resource : entity.status);
}

function causeOf({ wait }: Explanation, { event, problem, detail: { reason } }: JournalEntry): string {
  if (wait?.stuck) return wait.reason;
  return problem ?? (typeof reason === "string" ? reason : `its journal records ${event}`);
}

/** For a command that is known to have committed. */
function effectOf({ verb }: Attempt, aftermath: Aftermath | undefined): Verdict {
  const label = sentence(verb);
  const done = immediate[verb];
  if (done !== undefined) return { tone: "good", headline: done };
  if (aftermath === undefined) return { tone: "busy", headline: `${label} is under way…` };

  const { entity, entries } = aftermath;
  const { kind, status, wait } = entity;
  const later = entries.slice(entries.findIndex(({ event }) => event === verb) + 1);
  const result = later.at(-1);
  const other = later.find(({ event }) => event !== verb && ["retry", "reopen", "discard"].includes(event));
  if (other !== undefined) return { tone: "quiet", headline: `${label} was followed by a ${other.event}.` };
  if (verb === "cancel" && status !== "running" && status !== "queued") {
    return { tone: "good", headline: `The run has ended as ${words(status)}.`, detail: wait?.reason };
  }
  if (result !== undefined && (wait?.stuck || (verb !== "cancel" && isSetback(result)))) {
    return { tone: "bad", headline: `${label} did not help.`, detail: causeOf(entity, result) };
  }
  const hasSettled = verb !== "cancel" && !passing.includes(status) && (wait === null || result !== undefined);
  if (!hasSettled) return { tone: "busy", headline: `${label} is under way…`, detail: wait?.reason };
  return { tone: "good", headline: `${label} worked: the ${words(kind)} is ${standing(entity)}.` };
}

/** `aftermath` is absent for as long as the supervisor cannot be read. */
export function verdictOn(attempt: Attempt, aftermath: Aftermath | undefined): Verdict {
  const { verb, target, key, phase, failure, version, unchanged } = attempt;
  const label = verb === "signal" ? "The signal" : sentence(verb);
  const notDone = `${label} was not ${verb === "signal" ? "sent" : "done"}.`;
  if (phase === "pending") return { tone: "busy", headline: `${label} is pending…` };
  if (phase === "withdrawn") {
    return {
      tone: "waiting",
      headline: notDone,
      detail: `the ${target.kind} changed while you were asked; look again`,
    };
  }
  if (unchanged)
    return { tone: "waiting", headline: `${label} changed nothing.`, detail: aftermath?.entity.wait?.reason };
  if (failure === undefined) return effectOf(attempt, aftermath);
  if (!doubtful.includes(failure.code)) return { tone: "bad", headline: notDone, detail: failure.message };

  if (aftermath === undefined) {
    if (version === undefined) return { tone: "bad", headline: notDone, detail: failure.message };
    const detail = `${fullSentence(failure.message)} This will say whether it was done, once the supervisor is back`;
    return { tone: "bad", headline: `${label} got no answer.`, detail };
  }
  const isIt = ({ event, detail }: JournalEntry) => event === verb && (key === undefined || detail.key === key);
  if (aftermath.entries.some(isIt)) return effectOf(attempt, aftermath);
  return { tone: "waiting", headline: notDone, detail: "the supervisor is answering again, so you can try once more" };
}
