import type { ContentBlock, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { propertyOf } from "../../../causes.ts";
import type { FileChange } from "../../transcript/events.ts";

/** Where agents and MCP servers put the text of a result, the likeliest first. */
const textFields = ["text", "formatted_output", "aggregated_output", "output", "content", "result", "error", "message"];

/** A block's text, or a word for what it holds instead. */
export function textOf(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "resource_link") return block.uri;
  if (block.type === "resource") return "text" in block.resource ? block.resource.text : block.resource.uri;
  return `[${block.type}]`;
}

/** What a call has put out, with this update. Its content replaces what there was, and a terminal's chunk adds to it. */
export function outputOf({ content, rawOutput, _meta }: ToolCallUpdate, soFar: string | undefined): string | undefined {
  const texts = (content ?? []).flatMap((part) => (part.type === "content" ? textOf(part.content) : []));
  if (texts.length > 0) return texts.join("\n");
  // Codex sends a command's output in no other way.
  const chunk = propertyOf(_meta?.terminal_output_delta, "data");
  if (typeof chunk === "string") return (soFar ?? "") + chunk;
  return textIn(rawOutput) ?? soFar ?? JSON.stringify(rawOutput ?? undefined);
}

/** The changes that a call makes, if this update says. */
export function diffOf({ content }: ToolCallUpdate): FileChange[] | undefined {
  const changes = (content ?? []).flatMap((part) =>
    part.type === "diff" ? { path: part.path, oldText: part.oldText ?? null, newText: part.newText } : [],
  );
  return changes.length > 0 ? changes : undefined;
}

function textIn(raw: unknown): string | undefined {
  if (typeof raw === "string") return raw;
  if (typeof raw !== "object" || raw === null) return undefined;
  if (!Array.isArray(raw)) {
    return textFields.map((name) => textIn((raw as Record<string, unknown>)[name])).find((text) => text !== undefined);
  }
  const texts = raw.flatMap((item) => textIn(item) ?? []);
  return texts.length > 0 ? texts.join("\n") : undefined;
}
