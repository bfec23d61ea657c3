import { type Signal, signal, useSignal } from "@preact/signals";
import type { TargetedKeyboardEvent, TargetedSubmitEvent, VNode } from "preact";
import { attempt, pendingOn } from "../../actions/attempts.ts";
import { entityAddress } from "../../frame/addresses.ts";
import { Badge } from "../../parts/badges.tsx";
import { Card } from "../../parts/heading.tsx";
import { Loaded } from "../../parts/loaded.tsx";
import { Moment } from "../../parts/time.tsx";
import type { Explanation } from "../../server/answers.ts";
import { useRead, useSteady } from "../../server/reads.ts";
import { newestOfTask } from "../../server/sources.ts";

const firstShown = 5;
const moreAtOnce = 50;

interface Draft {
  readonly text: string;
  readonly key: string;
}

/** A text has its own key, so sending it again after a lost answer cannot send it twice. */
function draftOf(text: string): Draft {
  return { text, key: `dashboard-${crypto.getRandomValues(new BigUint64Array(1))[0]?.toString(36)}` };
}

/** What is typed for each task. It outlasts the form, so that a look at the changes does not lose it. */
const drafts = new Map<string, Signal<Draft>>();

function SignalForm({ taskId }: { taskId: string }): VNode {
  const draft = drafts.get(taskId) ?? signal(draftOf(""));
  drafts.set(taskId, draft);
  const target = { kind: "task", id: taskId };
  const submit = async (event: TargetedSubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    const sent = draft.value;
    if (sent.text.trim() === "") return;
    const isSent = await attempt({
      verb: "signal",
      target,
      key: sent.key,
      route: "signals/send",
      input: { taskId, ...sent },
    });
    if (isSent && draft.value === sent) draft.value = draftOf("");
  };
  const submitByKeys = ({ key, ctrlKey, metaKey, currentTarget }: TargetedKeyboardEvent<HTMLTextAreaElement>) => {
    if (key === "Enter" && (ctrlKey || metaKey)) currentTarget.form?.requestSubmit();
  };
  return (
    <form class="signal-form" onSubmit={submit}>
      <textarea
        aria-label="Signal"
        placeholder="News for the agent. It wakes the task when that is next free."
        rows={3}
        value={draft.value.text}
        onInput={({ currentTarget }) => (draft.value = draftOf(currentTarget.value))}
        onKeyDown={submitByKeys}
      />
      <button class="solid" aria-disabled={draft.value.text.trim() === ""} aria-busy={pendingOn(target) === "signal"}>
        Send signal
      </button>
    </form>
  );
}

/** The news that a task has been sent, the newest first, and a way to send more. */
export function Signals({ task }: { task: Explanation<"task"> }): VNode {
  const count = useSignal(firstShown);
  const reading = useSteady(useRead(newestOfTask("signal", task.id, count.value)));
  const isFinished = task.status === "done" || task.status === "cancelled";
  const unread = task.unreadSignals > 0 && <Badge status={`${task.unreadSignals} unread`} tone="waiting" />;
  return (
    <Card title="Signals" beside={unread}>
      {isFinished ? (
        <p class="foot">The task is {task.status}, so nothing would read a new signal.</p>
      ) : (
        <SignalForm taskId={task.id} />
      )}
      <Loaded reading={reading}>
        {({ items, nextCursor }) => (
          <>
            <ul class="signals">
              {items.map(({ id, title, status, createdAt }) => (
                <li key={id}>
                  <a href={entityAddress("signal", id)}>{title ?? id}</a>
                  <p class="line note">
                    <Badge status={status} /> <Moment at={createdAt} />
                  </p>
                </li>
              ))}
            </ul>
            {nextCursor !== null && (
              <button class="more" onClick={() => (count.value += moreAtOnce)}>
                Show older
              </button>
            )}
          </>
        )}
      </Loaded>
    </Card>
  );
}
