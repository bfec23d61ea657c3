import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import type { JournalEntry, Ref } from "../server/answers.ts";
import { useRead, useSteady } from "../server/reads.ts";
import { journal } from "../server/sources.ts";
import { Card } from "./heading.tsx";
import { Loaded } from "./loaded.tsx";
import { sentence } from "./text.ts";
import { exact, Moment } from "./time.tsx";

const firstShown = 6;
const pageSize = 30;

export function isSetback({ event }: JournalEntry): boolean {
  return /failed|lost|refused|denied|\.error$/.test(event);
}

/** Events hold times as epoch milliseconds. A small number is something else, such as a process's start in ticks. */
const isTime = (name: string | undefined, value: unknown): value is number =>
  name?.endsWith("At") === true && typeof value === "number" && value > 1e12;

/** Each value in an event, under its path. */
function flattened(value: unknown, path: readonly string[] = []): string[] {
  if (value === null) return [];
  if (isTime(path.at(-1), value)) return [`${path.join(".")}: ${exact(value)}`];
  if (typeof value !== "object") return [`${path.join(".")}: ${value as string | number | boolean}`];
  return Object.entries(value).flatMap(([name, inner]) => flattened(inner, [...path, name]));
}

function Entry({ entry }: { entry: JournalEntry }): VNode {
  const details = flattened(entry.detail).map((text) => <p>{text}</p>);
  return (
    <li class={isSetback(entry) ? "bad" : undefined}>
      <div class="spread">
        <strong>{entry.event}</strong>
        <Moment at={entry.at} />
      </div>
      <div class="id">→ {entry.state}</div>
      {entry.problem && <p>{sentence(entry.problem)}</p>}
      {details.length <= 3 ? (
        details
      ) : (
        <details>
          <summary>{details.length} fields</summary>
          {details}
        </details>
      )}
    </li>
  );
}

/** An entity's journal as a timeline, the newest first, with older entries on request. */
export function Journal({ kind, id }: Ref): VNode {
  const count = useSignal(firstShown);
  return (
    <Card title="Journal">
      <Loaded reading={useSteady(useRead(journal(kind, id, count.value)))}>
        {({ entries, hasOlder }) => (
          <>
            <ol class="timeline">
              {entries.map((entry) => (
                <Entry key={entry.version} entry={entry} />
              ))}
            </ol>
            {hasOlder && (
              <button class="more" onClick={() => (count.value += pageSize)}>
                Show older
              </button>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
