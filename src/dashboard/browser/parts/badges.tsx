import type { VNode } from "preact";
import type { Summary } from "../server/answers.ts";
import { words } from "./text.ts";

export type Tone = "busy" | "waiting" | "good" | "bad" | "quiet";

const statuses: Readonly<Record<Tone, string>> = {
  busy: "running in_progress active ready triggered filling erasing",
  waiting: `queued acquiring pending_cleanup retained scheduled reserved removing restoring pending recovering
    in_review blocked unread stopped`,
  good: "succeeded done released confirmed full completed allowed",
  bad: "failed timed_out refused stuck denied",
  quiet: "",
};

const tones = new Map(
  Object.entries(statuses).flatMap(([tone, names]) => names.split(/\s+/).map((name) => [name, tone as Tone])),
);

export function toneOf(status: string): Tone {
  return tones.get(status) ?? "quiet";
}

/** A status, in its colour. */
export function Badge({ status, tone = toneOf(status) }: { status: string; tone?: Tone }): VNode {
  return <span class={`badge ${tone}`}>{words(status)}</span>;
}

/** The server counts such a run as stuck, but nothing has gone wrong. */
export function awaitsApproval({ kind, wait }: Summary): boolean {
  return kind === "run" && wait?.fix?.startsWith("moorline approve ") === true;
}

export function isStuck(entity: Summary): boolean {
  return entity.wait?.stuck === true && !awaitsApproval(entity);
}

/** A lease's status does not say whether its sandbox, with its files, is still there. */
function fateOf({ kind, state }: Summary): string | undefined {
  return kind === "lease" ? /^(stopped|destroyed)\b/.exec(state)?.[0] : undefined;
}

/** An entity's status, and whatever else should catch the eye. */
export function Badges({ entity }: { entity: Summary }): VNode {
  const fate = fateOf(entity);
  return (
    <span class="badges">
      <Badge status={entity.status} />
      {fate && <Badge status={fate} />}
      {isStuck(entity) && <Badge status="stuck" />}
      {awaitsApproval(entity) && <Badge status="needs approval" tone="waiting" />}
      {entity.wait?.idle && <Badge status="idle" />}
    </span>
  );
}
