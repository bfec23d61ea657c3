import type { ComponentChildren, VNode } from "preact";
import { Approval } from "../actions/approval.tsx";
import { addressOf } from "../frame/addresses.ts";
import { inMenuOrder } from "../frame/menu.tsx";
import { several, useSite } from "../frame/site.ts";
import { awaitsApproval, toneOf } from "../parts/badges.tsx";
import { Prose } from "../parts/command.tsx";
import { Card, Heading } from "../parts/heading.tsx";
import { Loaded, Trouble } from "../parts/loaded.tsx";
import { Rows } from "../parts/rows.tsx";
import { cappedSum, sentence, words } from "../parts/text.ts";
import type { Item, KindInfo, Status } from "../server/answers.ts";
import { useRead } from "../server/reads.ts";
import * as sources from "../server/sources.ts";

/** So many approvals are shown whole, to be answered here. The others are rows. */
const wholeApprovalsMax = 3;

function Warnings({ status: { drained, restoring } }: { status: Status }): VNode {
  // A node's health concerns every tenant, so someone who is let in to just one is not told.
  const health = useRead(useSite().caller.operator ? { ...sources.route("node/health"), follows: "everything" } : null);
  const all = [
    ...(health.answer?.problems ?? []),
    ...(drained ? ['this node is drained, and takes no new work until "moorline resume"'] : []),
    ...(restoring ? ["a restore is declared, so no timer fires and no call is begun"] : []),
  ];
  return (
    <>
      {all.map((text) => (
        <p class="notice waiting">
          <Prose text={text} />
        </p>
      ))}
    </>
  );
}

function Request({ runId }: { runId: string }): VNode {
  const reading = useRead(sources.explanation("run", runId));
  return reading.answer ? <Approval run={reading.answer} saysWhose /> : <Trouble reading={reading} />;
}

function Group(props: { title: string; items: readonly Item[]; more: ComponentChildren; named?: true }): VNode | null {
  const { title, items, more, named } = props;
  if (items.length === 0) return null;
  return (
    <Card title={title} beside={<span class="note">{`${items.length}${more ? "+" : ""}`}</span>}>
      <Rows items={items} named={named} />
      {more && <p class="foot line">{more}</p>}
    </Card>
  );
}

function Tile({ kind, status }: { kind: KindInfo; status: Status }): VNode | null {
  const counts = Object.entries(status.counts[kind.name] ?? {});
  if (counts.length === 0) return null;
  const amounts = counts.map(([, count]) => count);
  return (
    <section class="card tile">
      <h3>
        <a href={addressOf(kind.name)}>{sentence(several(kind))}</a>
        <b>{cappedSum(amounts, status.countLimit)}</b>
      </h3>
      <div class="bar">
        {counts.map(([name, count]) => (
          <span class={toneOf(name)} style={{ flexGrow: count }} />
        ))}
      </div>
      {counts.map(([name, count]) => (
        <a key={name} href={addressOf(kind.name, { status: name })} class={toneOf(name)}>
          {words(name)}
          <b>{cappedSum([count], status.countLimit)}</b>
        </a>
      ))}
    </section>
  );
}

function Attention({ status }: { status: Status }): VNode {
  const kinds = inMenuOrder(useSite().kinds);
  const { approvals, idle, moreApprovals, moreStuck, moreIdle } = status;
  const stuck = status.stuck.filter((item) => !awaitsApproval(item));
  const everyday = kinds.filter(({ internal }) => !internal);
  const seeAll = kinds
    .filter(({ name }) => Object.keys(status.counts[name] ?? {}).length > 0)
    .map((kind) => <a href={addressOf(kind.name, { stuck: true })}>{several(kind)}</a>);
  const inProgress = <a href={addressOf("task", { status: "in_progress" })}>There are more among those in progress.</a>;
  return (
    <>
      <Warnings status={status} />
      {approvals.slice(0, wholeApprovalsMax).map(({ id }) => (
        <Request key={id} runId={id} />
      ))}
      <Group
        title="More approvals"
        items={approvals.slice(wholeApprovalsMax)}
        more={moreApprovals && "More are waiting."}
      />
      <Group
        title="Stuck"
        named
        items={stuck}
        more={moreStuck && ["More is stuck than is shown here. See the stuck", seeAll]}
      />
      {stuck.length === 0 && !moreStuck && (
        <div class="card empty clear">
          <strong>Nothing is stuck</strong>
          <p>Whatever cannot settle by itself appears here, with the reason and the fix.</p>
        </div>
      )}
      <Group title="Idle tasks" items={idle} more={moreIdle && inProgress} />
      <div class="tiles">
        {everyday.map((kind) => (
          <Tile key={kind.name} kind={kind} status={status} />
        ))}
      </div>
    </>
  );
}

/** What needs a person, and then how much there is of everything. */
export function OverviewPage(): VNode {
  return (
    <>
      <Heading title="Needs attention" />
      <Loaded reading={useRead(sources.status)}>{(status) => <Attention status={status} />}</Loaded>
    </>
  );
}
