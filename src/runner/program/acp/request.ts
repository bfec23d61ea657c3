import { randomUUID } from "node:crypto";
import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { runnerLimits } from "../../../limits.ts";
import type { ApprovalRequest } from "../../../machines/run/runner.ts";
import type { Mask } from "../../transcript/mask.ts";

/** Makes a text that is already masked fit for Postgres. One that is cut says so, since a person may judge by it. */
export function bounded(text: string, charsMax: number): string {
  const cut = text.length > charsMax ? `${text.slice(0, charsMax)}… [${text.length - charsMax} more characters]` : text;
  return cut.toWellFormed().replaceAll("\0", "\ufffd");
}

/** The input as it is, or as JSON text if it is too long or deep, or holds what Postgres cannot. */
function inputOf(input: unknown): unknown {
  const json = JSON.stringify(input);
  const isPlain = json.length <= runnerLimits.approvalInputCharsMax && !/\\u(0000|d[89a-f])/.test(json);
  return isPlain && !isDeeper(input, runnerLimits.approvalInputDepthMax)
    ? input
    : bounded(json, runnerLimits.approvalInputCharsMax);
}

function isDeeper(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return depth === 0 || Object.values(value).some((item) => isDeeper(item, depth - 1));
}

/** What a person is shown of a tool call. */
export function approvalRequest(call: ToolCallUpdate, mask: Mask): ApprovalRequest {
  const { excerptCharsMax, approvalDiffsMax, approvalDiffCharsMax } = runnerLimits;
  const show = (text: string, charsMax: number) => bounded(mask.text(text), charsMax);
  const diffs = (call.content ?? []).filter((part) => part.type === "diff");
  const shown = diffs.slice(0, approvalDiffsMax);
  const share = Math.floor(approvalDiffCharsMax / (2 * shown.length));
  const unshown = diffs.length > shown.length ? ` [${diffs.length - shown.length} more files are not shown]` : "";
  return {
    id: randomUUID(),
    title: show(titleOf(call), excerptCharsMax) + unshown,
    tool: call.kind ?? "other",
    input: inputOf(mask.json(call.rawInput ?? null)),
    diff: shown.map(({ path, oldText, newText }) => ({
      path: show(path, excerptCharsMax),
      oldText: typeof oldText === "string" ? show(oldText, share) : null,
      newText: show(newText, share),
    })),
  };
}

export function titleOf({ title, name }: ToolCallUpdate): string {
  return title || name || "A tool call";
}
