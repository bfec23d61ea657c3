import type { ComponentChildren, VNode } from "preact";
import { Approval } from "../actions/approval.tsx";
import type { Explanation, Summary } from "../server/answers.ts";
import { toneOf } from "./badges.tsx";
import { Command, Prose } from "./command.tsx";
import { Moment } from "./time.tsx";

interface Props {
  readonly wait: NonNullable<Summary["wait"]>;
  /** Says what it is that waits. */
  readonly children?: ComponentChildren;
}

/** What is waited for, until when, and the command that moves it on. */
export function Wait({ wait: { stuck, idle, reason, since, nextAt, fix }, children }: Props): VNode {
  // Ending something that is doing well is no fix.
  const helps = fix !== null && (stuck || !/^moorline (cancel|resolve|discard) /.test(fix));
  // A long reason is folded on a small screen, to leave room for the rest of the page.
  const [, lead = reason, rest] = /^([^]*?\.) (?=[A-Z])([^]{100,})$/.exec(reason) ?? [];
  const tone = stuck ? "bad" : idle ? "waiting" : "busy";
  return (
    <section class={`notice wait ${tone}`} aria-label={stuck ? "Stuck" : "Waiting"}>
      {children}
      <div>
        <strong>
          <Prose text={lead} />
        </strong>
        {rest && (
          <details open={innerWidth >= 800}>
            <summary class="note">The rest of the reason</summary>
            <Prose text={rest} />
          </details>
        )}
      </div>
      <div class="spread">
        <p class="note">
          Began <Moment at={since} />
          {nextAt && [" · next attempt or deadline ", <Moment at={nextAt} />]}
        </p>
        {helps && <Command line={fix} />}
      </div>
    </section>
  );
}

/** The one thing to say about how an entity stands: what it asks, what it waits for, or why it did not succeed. */
export function Standing({ entity }: { entity: Explanation }): VNode | null {
  if (entity.kind === "run" && entity.approval !== null) return <Approval run={entity} />;
  if (entity.wait !== null) return <Wait wait={entity.wait} />;
  const why = entity.kind === "run" ? entity.detail : entity.kind === "task" ? entity.blockedBecause : null;
  if (why === null) return null;
  return (
    <p class={`notice ${toneOf(entity.status)}`}>
      <strong>
        <Prose text={why} />
      </strong>
    </p>
  );
}
