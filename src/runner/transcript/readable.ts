import type { EntryOf } from "./events.ts";

const deciders = { policy: "by the run's policy", person: "by a person", timeout: "because nobody answered in time" };

const resumes = {
  interruption: "The run was interrupted, and its agent has taken the session up again.",
  earlier_run: "The agent continues the session of an earlier run.",
};

/** What Moorline itself has to say of an event. */
export function remark(entry: EntryOf<"permission" | "resume" | "note">): string {
  if (entry.type === "note") return entry.text;
  if (entry.type === "resume") return resumes[entry.from];
  return `${entry.decision === "allowed" ? "Allowed" : "Denied"} ${deciders[entry.by]}: ${entry.title} (${entry.tool})`;
}
