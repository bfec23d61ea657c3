import { signal } from "@preact/signals";
import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import { ActionButtons } from "../../actions/buttons.tsx";
import { entityAddress } from "../../frame/addresses.ts";
import { amendAddress, place } from "../../frame/navigation.ts";
import { Badge, Badges } from "../../parts/badges.tsx";
import { Loaded } from "../../parts/loaded.tsx";
import { Why } from "../../parts/rows.tsx";
import { RunOutput, usageOf } from "../../parts/run.tsx";
import { counted } from "../../parts/text.ts";
import { Moment, span } from "../../parts/time.tsx";
import type { Explanation, Item } from "../../server/answers.ts";
import { useRead, useSteady } from "../../server/reads.ts";
import { explanation, newestOfTask } from "../../server/sources.ts";

const firstShown = 10;
const moreAtOnce = 100;

/** The runs that the reader has opened or closed. It outlasts the page, so that Back finds them so. */
const chosen = signal<Readonly<Record<string, boolean>>>({});

/** A command without its program's directory, which would fill a narrow line. The run's own page has all of it. */
const shortened = (title: string) => title.replace(/^\/\S*\/(?=\S)/, "");

function RunFoot({ run }: { run: Explanation<"run"> }): VNode {
  const { status, startedAt, since, verdict, leases } = run;
  const hasEnded = status !== "queued" && status !== "running";
  const took = hasEnded && startedAt && `took ${span(Date.parse(since) - Date.parse(startedAt))}`;
  const remarks = [verdict && `verdict ${verdict.replace("_", " ")}`, took, usageOf(run)];
  return (
    <div class="foot spread">
      <div class="line">
        {remarks.map((remark) => remark && <span>{remark}</span>)}
        {leases.map(({ id, driver, resource }) => (
          <span>
            <a href={entityAddress("lease", id)}>{driver} sandbox</a> <Badge status={resource} />
          </span>
        ))}
      </div>
      <div class="buttons">
        {run.approval !== null && (
          <button class="solid" onClick={() => scrollTo(0, 0)}>
            See what it asks
          </button>
        )}
        <ActionButtons entity={run} />
      </div>
    </div>
  );
}

function RunBody({ id }: { id: string }): VNode {
  return (
    <Loaded reading={useRead(explanation("run", id))}>
      {(run) => [<RunOutput run={run} />, <RunFoot run={run} />]}
    </Loaded>
  );
}

function Run({ item, isCurrent }: { item: Item; isCurrent: boolean }): VNode {
  const { id, title, createdAt } = item;
  // One that is being read stays open when the next begins.
  const wasCurrent = useRef(false);
  wasCurrent.current ||= isCurrent;
  const isOpen = chosen.value[id] ?? wasCurrent.current;
  return (
    <li class="card run" aria-label={`Run ${id}`}>
      <div class="row">
        <button
          class="unfold"
          aria-label="Show what it did"
          aria-expanded={isOpen}
          onClick={() => (chosen.value = { ...chosen.value, [id]: !isOpen })}
        />
        <div class="what">
          <div class="line">
            <a class="open" href={entityAddress("run", id)}>
              {shortened(title ?? id)}
            </a>
            <Badges entity={item} />
          </div>
          <Why item={item} />
        </div>
        <div class="when">
          <Moment at={createdAt} />
          <p class="id">{id}</p>
        </div>
      </div>
      {isOpen && <RunBody id={id} />}
    </li>
  );
}

/** A task's runs, oldest first. The one that is at work is open, or else the last that has begun. */
export function Runs({ taskId }: { taskId: string }): VNode {
  const count = Math.max(firstShown, Math.floor(Number(place.value.query.runs)) || 0);
  const reading = useSteady(useRead(newestOfTask("run", taskId, count)));
  return (
    <section class="stack tight" aria-label="Runs">
      <Loaded reading={reading}>
        {({ items, nextCursor }) => {
          const current =
            items.find(({ status }) => status === "running") ?? items.find(({ status }) => status !== "queued");
          return (
            <>
              {nextCursor !== null && (
                <p class="spread note">
                  These are the latest {counted(items.length, "run")}.
                  <button class="small" onClick={() => amendAddress({ runs: count + moreAtOnce })}>
                    Show earlier runs
                  </button>
                </p>
              )}
              {items.length === 0 && <p class="card empty">This task has no runs.</p>}
              <ol class="stack tight">
                {items.toReversed().map((item) => (
                  <Run key={item.id} item={item} isCurrent={item === current} />
                ))}
              </ol>
            </>
          );
        }}
      </Loaded>
    </section>
  );
}
