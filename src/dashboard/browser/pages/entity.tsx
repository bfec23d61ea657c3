import type { VNode } from "preact";
import { ActionButtons } from "../actions/buttons.tsx";
import { addressOf, entityAddress } from "../frame/addresses.ts";
import { place } from "../frame/navigation.ts";
import { several } from "../frame/site.ts";
import { Conversation } from "../output/conversation.tsx";
import { Log } from "../output/log.tsx";
import { Badges } from "../parts/badges.tsx";
import { Facts, Verbatim } from "../parts/facts.tsx";
import { Card, Tabs, useTitle } from "../parts/heading.tsx";
import { Journal } from "../parts/journal.tsx";
import { Loaded } from "../parts/loaded.tsx";
import { Statechart } from "../parts/statechart.tsx";
import { sentence, words } from "../parts/text.ts";
import { Standing } from "../parts/wait.tsx";
import type { Explanation, KindInfo } from "../server/answers.ts";
import { useRead } from "../server/reads.ts";
import { explanation } from "../server/sources.ts";
import { detailsOf, keyFactsOf } from "./entity-facts.tsx";
import { TaskAttention } from "./task/attention.tsx";
import { Changes } from "./task/changes.tsx";
import { Work } from "./task/work.tsx";

function Machine({ entity }: { entity: Explanation }): VNode {
  return (
    <div class="columns">
      <Statechart entity={entity} />
      <div class="stack">
        {"context" in entity && (
          <Card title="Context">
            <Verbatim value={entity.context} />
          </Card>
        )}
        <Journal kind={entity.kind} id={entity.id} />
        <Card title="Details">
          <Facts facts={detailsOf(entity)} />
        </Card>
      </div>
    </div>
  );
}

/** The parts of an entity's page, by the names that its address has for them. The first is shown by default. */
function partsOf(entity: Explanation): Readonly<Record<string, VNode>> {
  const machine = <Machine entity={entity} />;
  if (entity.kind === "task") return { work: <Work task={entity} />, changes: <Changes task={entity} />, machine };
  if (entity.kind !== "run") return { machine };
  const log = (
    <div class="card tall">
      <Log runId={entity.id} />
    </div>
  );
  const conversation = (
    <div class="card">
      <Conversation run={entity} />
    </div>
  );
  return entity.execution === "command" ? { log, machine } : { conversation, log, machine };
}

function Body({ entity }: { entity: Explanation }): VNode {
  const parts = partsOf(entity);
  const names = Object.keys(parts);
  const current = names.find((name) => name === place.value.query.tab) ?? names[0] ?? "";
  const tabs = names.map((name, at) => ({
    text: sentence(name),
    href: entityAddress(entity.kind, entity.id, at === 0 ? undefined : name),
    isCurrent: name === current,
  }));
  return (
    <>
      {entity.kind === "task" ? <TaskAttention task={entity} /> : <Standing entity={entity} />}
      <Facts look="strip" facts={keyFactsOf(entity)} />
      {tabs.length > 1 && <Tabs label="Parts" look="tabs" tabs={tabs} />}
      {parts[current]}
    </>
  );
}

/** All about one entity, and what can be done to it. */
export function EntityPage({ kind, id }: { kind: KindInfo; id: string }): VNode {
  const reading = useRead(explanation(kind.name, id));
  useTitle(`${sentence(words(kind.name))} ${id}`);
  return (
    <>
      <header>
        <div>
          <a class="note" href={addressOf(kind.name)}>
            {sentence(several(kind))}
          </a>
          <div class="line">
            <h1 class="id">{id}</h1>
            {reading.answer && <Badges entity={reading.answer} />}
          </div>
        </div>
        {reading.answer && <ActionButtons entity={reading.answer} />}
      </header>
      <Loaded reading={reading}>{(entity) => <Body entity={entity} />}</Loaded>
    </>
  );
}
