import { useSignal } from "@preact/signals";
import type { ComponentChildren, VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { EntryOf } from "../../../runner/transcript/events.ts";
import { Badge } from "../parts/badges.tsx";
import { Verbatim } from "../parts/facts.tsx";
import { Edit } from "./diff.tsx";
import type { Call, Turn } from "./turns.ts";

const deciders = { policy: "by policy", person: "by a person", timeout: "as nobody answered" };
const resumptions = {
  interruption: "The session was taken up again after an interruption.",
  earlier_run: "The session of an earlier run was taken up.",
};

/** What an agent or a person wrote. Its code is set apart, and nothing else is read into it. */
export function Said({ text }: { text: string }): VNode {
  const inline = (prose: string) => prose.split(/`([^`\n]+)`/).map((part, at) => (at % 2 ? <code>{part}</code> : part));
  const blocks = text.split(/^```\w*\n([^]*?)^```$/m);
  return (
    <div class="said">
      {blocks.map((block, at) => (at % 2 ? <Verbatim value={block} /> : block.trim() && <p>{inline(block.trim())}</p>))}
    </div>
  );
}

/** A line that unfolds. What is inside is drawn only then. */
function Fold(props: { look: string; summary: ComponentChildren; children: ComponentChildren }): VNode {
  const isOpen = useSignal(false);
  return (
    <details class={props.look} onToggle={({ currentTarget }) => (isOpen.value = currentTarget.open)}>
      <summary>{props.summary}</summary>
      {isOpen.value && props.children}
    </details>
  );
}

function Decision({ decision, by }: EntryOf<"permission">): VNode {
  return <Badge status={`${decision} ${deciders[by]}`} tone={decision === "allowed" ? "good" : "bad"} />;
}

interface Setting {
  /** The checkout, from which paths are counted. */
  readonly root: string | null;
  readonly hasEnded: boolean;
}

function Unfinished({ call: { wasAsked, permission }, hasEnded }: { call: Call; hasEnded: boolean }): VNode {
  if (hasEnded) return <Badge status="cut short" />;
  return wasAsked && !permission ? <Badge status="needs approval" tone="waiting" /> : <Badge status="running" />;
}

function ToolCall({ call, root, hasEnded }: Setting & { call: Call }): VNode {
  const { title, tool, status, input, output, diff = [], permission, truncated } = call;
  const summary = (
    <>
      <span class="tool">{tool}</span>
      <code>{title}</code>
      {permission && <Decision {...permission} />}
      {status === "failed" && <Badge status="failed" />}
      {status === "in_progress" && <Unfinished call={call} hasEnded={hasEnded} />}
    </>
  );
  return (
    <div class="call">
      <Fold look="step" summary={summary}>
        {input !== undefined && <Verbatim value={input} />}
        {output && <Verbatim value={output} />}
        {input === undefined && !output && <p class="foot">The agent told of no input or output.</p>}
        {truncated && <p class="foot">Some of this was too long, and has been cut.</p>}
      </Fold>
      {diff.map((change) => (
        <Edit change={change} root={root} />
      ))}
    </div>
  );
}

function folded(label: string, text: string, whole: VNode): VNode {
  const summary = (
    <>
      <span class="tool">{label}</span>
      <span class="excerpt">{text.trimStart().slice(0, 200)}</span>
    </>
  );
  return (
    <Fold look="step aside" summary={summary}>
      {whole}
    </Fold>
  );
}

/** A type that is not known here is passed over. */
function draw(turn: Turn, setting: Setting): VNode | null {
  switch (turn.type) {
    case "message":
      return <Said text={turn.text} />;
    case "thought":
      return folded("thought", turn.text, <Said text={turn.text} />);
    case "output":
      return folded(turn.stream, turn.text, <Verbatim value={turn.text} />);
    case "tool_call":
      return <ToolCall call={turn} {...setting} />;
    case "plan":
      return (
        <ol class="plan" aria-label="Plan">
          {turn.steps.map(({ text, status }) => (
            <li class={status}>{text}</li>
          ))}
        </ol>
      );
    case "permission":
      return (
        <p class="call step-line">
          <span class="tool">{turn.tool}</span>
          <code>{turn.title}</code>
          <Decision {...turn} />
        </p>
      );
    case "resume":
      return <p class="remark">{resumptions[turn.from]}</p>;
    case "note":
      return <p class="remark">{turn.text}</p>;
    default:
      return null;
  }
}

/** One turn of a conversation. It is drawn once, however many come after it. */
export function TurnView({ turn, root, hasEnded }: Setting & { turn: Turn }): VNode | null {
  return useMemo(() => draw(turn, { root, hasEnded }), [turn, root, hasEnded]);
}
