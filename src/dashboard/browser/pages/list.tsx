import type { TargetedKeyboardEvent, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { addressOf } from "../frame/addresses.ts";
import { moveFocus } from "../frame/keys.tsx";
import { amendAddress, place } from "../frame/navigation.ts";
import { openBestMatch } from "../frame/search.tsx";
import { several } from "../frame/site.ts";
import { Heading, Tabs } from "../parts/heading.tsx";
import { Loaded } from "../parts/loaded.tsx";
import { Rows } from "../parts/rows.tsx";
import { cappedSum, sentence, words } from "../parts/text.ts";
import type { KindInfo } from "../server/answers.ts";
import { useRead, useSteady } from "../server/reads.ts";
import { get } from "../server/request.ts";
import * as sources from "../server/sources.ts";

const pageSize = 25;

/** Narrows a list. The names are the API's. */
type Filter = Readonly<Partial<Record<"status" | "prefix" | "taskId" | "stuck" | "cursor", string>>>;

interface Props {
  readonly kind: KindInfo;
  readonly filter: Filter;
}

function FilterField({ kind, filter }: Props): VNode {
  const [field, select] = [useRef<HTMLInputElement>(null), useRef<HTMLSelectElement>(null)];
  const given = filter.taskId ?? filter.prefix ?? "";
  // The address changes by Back too. What is being typed is left alone, with its spaces.
  useLayoutEffect(() => {
    if (field.current && field.current.value.trim() !== given) field.current.value = given;
    if (select.current && given !== "") select.current.value = filter.taskId ? "taskId" : "prefix";
  }, [given, filter.taskId]);
  const by = (text: string) => ({ prefix: "", taskId: "", [select.current?.value ?? "prefix"]: text });
  const onInput = () => amendAddress({ ...by(field.current?.value.trim() ?? ""), stuck: "", cursor: "" });
  const find = (text: string) => get("list", { kind: kind.name, status: filter.status, ...by(text), limit: 500 });
  const onKeyDown = ({ key, currentTarget }: TargetedKeyboardEvent<HTMLInputElement>) => {
    if (key === "Enter") void openBestMatch(currentTarget, find);
    if (key === "ArrowDown") moveFocus(1);
  };
  return (
    <search onInput={onInput}>
      <input
        ref={field}
        type="search"
        aria-label="Filter"
        placeholder="Filter"
        spellcheck={false}
        onKeyDown={onKeyDown}
      />
      <select ref={select} aria-label="Filter by" hidden={!kind.byTask}>
        <option value="prefix">by id</option>
        <option value="taskId">by task</option>
      </select>
    </search>
  );
}

function StatusTabs({ kind, filter }: Props): VNode {
  const { answer } = useRead(sources.status);
  const counts = answer?.counts[kind.name] ?? {};
  // The counts are of the whole kind, so they would mislead beside a part of it.
  const isNarrowed = Boolean(filter.prefix ?? filter.taskId ?? filter.stuck);
  const tab = (status: string | undefined, amounts: readonly number[]) => ({
    text: words(status ?? "all"),
    href: addressOf(kind.name, { ...filter, status, cursor: undefined }),
    isCurrent: status === filter.status,
    count: answer && !isNarrowed ? cappedSum(amounts, answer.countLimit) : undefined,
  });
  const present = [...new Set([...kind.statuses, ...Object.keys(counts)])].filter(
    (status) => status in counts || status === filter.status,
  );
  const tabs = [tab(undefined, Object.values(counts)), ...present.map((status) => tab(status, [counts[status] ?? 0]))];
  return <Tabs label="Status" look="pills" tabs={tabs} />;
}

/** One kind's entities, the newest first. */
export function ListPage({ kind }: { kind: KindInfo }): VNode {
  const { status, prefix, taskId, stuck, cursor } = place.value.query;
  const filter = { status, prefix, taskId, stuck, cursor };
  const page = sources.route("list", { kind: kind.name, ...filter, limit: pageSize }, [kind.name]);
  const none = Object.values(filter).some(Boolean)
    ? `No ${words(kind.name)} matches.`
    : `There are no ${several(kind)} yet.`;
  const turn = (text: string, to?: string) => (
    <a class="button" href={addressOf(kind.name, { ...filter, cursor: to })}>
      {text}
    </a>
  );
  return (
    <>
      <Heading title={stuck ? `Stuck ${several(kind)}` : sentence(several(kind))}>
        <FilterField kind={kind} filter={filter} />
      </Heading>
      {(kind.own || kind.internal) && <p class="note">{kind.about}</p>}
      <StatusTabs kind={kind} filter={filter} />
      <Loaded reading={useSteady(useRead(page))}>
        {({ items, nextCursor }) => (
          <>
            <div class="card">
              <Rows items={items} none={none} />
            </div>
            <nav class="buttons pager" aria-label="Pages">
              {cursor && turn("Newest")}
              {nextCursor && turn("Older", nextCursor)}
            </nav>
          </>
        )}
      </Loaded>
    </>
  );
}
