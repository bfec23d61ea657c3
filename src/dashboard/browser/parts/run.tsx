import type { VNode } from "preact";
import { quote } from "../../../shell.ts";
import { Conversation } from "../output/conversation.tsx";
import { Log } from "../output/log.tsx";
import type { Explanation } from "../server/answers.ts";
import { counted, money } from "./text.ts";

type Run = Explanation<"run">;

export function commandOf({ command }: Run): VNode | null {
  return command && <code class="clamped">{command.map(quote).join(" ")}</code>;
}

export function usageOf({ usage }: Run): string | null {
  if (usage === null) return null;
  const cost = usage.cost ? ` · ${money(usage.cost.amount, usage.cost.currency)}` : "";
  return `${counted(usage.totalTokens, "token")}${cost}`;
}

/** What a run did. A plain command has no conversation, only what it printed. */
export function RunOutput({ run }: { run: Run }): VNode {
  return run.execution === "command" ? <Log runId={run.id} /> : <Conversation run={run} />;
}
