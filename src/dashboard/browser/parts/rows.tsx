import type { ComponentChildren, TargetedMouseEvent, VNode } from "preact";
import { entityAddress } from "../frame/addresses.ts";
import type { Item } from "../server/answers.ts";
import { awaitsApproval, Badges, isStuck } from "./badges.tsx";
import { Prose } from "./command.tsx";
import { sentence, words } from "./text.ts";
import { Moment } from "./time.tsx";

/** Moorline makes up the ids of these, so they are better known by their titles. */
const unnamed = ["run", "workspace", "lease", "signal", "handover", "errand"];

export function Link({ kind, id }: { kind: string; id: string }): VNode {
  return (
    <a class="id" href={entityAddress(kind, id)}>
      {id}
    </a>
  );
}

/** Why it failed or was kept, or else what it waits for. */
export function Why({ item }: { item: Item }): VNode | null {
  const { wait, problem } = item;
  const text = wait?.stuck ? wait.reason : (problem ?? wait?.reason);
  if (text === undefined) return null;
  const isBad = isStuck(item) || (problem !== null && item.status !== "cancelled");
  return (
    <p class={isBad ? "why bad" : "why"}>
      <Prose text={awaitsApproval(item) ? text.replace(/\. Approve that, or run [^]*$/, "") : text} />
    </p>
  );
}

/** A click on a row opens it, unless it is on some text, which the reader may be selecting. */
function openRow({ target, currentTarget }: TargetedMouseEvent<HTMLElement>): void {
  const isOnBlank = (target as Element).matches(".row, .row > *");
  if (!isOnBlank || getSelection()?.isCollapsed === false) return;
  const link = currentTarget.querySelector<HTMLElement>(".open");
  link?.focus({ preventScroll: true });
  link?.click();
}

interface Look {
  /** Says each one's kind. */
  readonly named?: boolean;
}

/** One entity: what it is, whose it is, how it stands and why. `children` take the place of the reason. */
export function Row({ item, named, children }: Look & { item: Item; children?: ComponentChildren }): VNode {
  const { kind, id, title, taskId, since, wait } = item;
  const isTitled = title !== null && unnamed.includes(kind);
  return (
    <li class="row" onClick={openRow}>
      <div class="what">
        <a class="open" href={entityAddress(kind, id)} title={isTitled ? title : undefined}>
          {isTitled ? title : id}
        </a>
        <p class="about">
          {named && <span class="kind">{sentence(words(kind))}</span>}
          {taskId !== null && taskId !== id && (
            <a class="whose" href={entityAddress("task", taskId)} title="Its task">
              {taskId}
            </a>
          )}
          {isTitled ? <span class="id">{id}</span> : title && <span class="title">{title}</span>}
        </p>
      </div>
      <div class="how">
        <Badges entity={item} />
      </div>
      <div class="because">{children ?? <Why item={item} />}</div>
      <div class="when">
        <Moment at={wait?.stuck ? wait.since : since} />
        {wait?.nextAt && (isStuck(item) || kind !== "run") && (
          <p>
            next <Moment at={wait.nextAt} />
          </p>
        )}
      </div>
    </li>
  );
}

export function Rows({ items, named, none }: Look & { items: readonly Item[]; none?: string }): VNode {
  if (items.length === 0) return <p class="empty">{none}</p>;
  return (
    <ul class="rows">
      {items.map((item) => (
        <Row key={`${item.kind} ${item.id}`} item={item} named={named} />
      ))}
    </ul>
  );
}
