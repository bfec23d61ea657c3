import { useSignal } from "@preact/signals";
import type { TargetedMouseEvent, VNode } from "preact";
import { sentence } from "../parts/text.ts";
import type { Action, Explanation } from "../server/answers.ts";
import { attempt, pendingOn } from "./attempts.ts";
import { Question } from "./question.tsx";

interface Command {
  readonly route: string;
  /** The input's name for the id. Without one, the input is the kind and the id. */
  readonly idAs?: string;
  /** It cannot be undone, so the operator is asked first. */
  readonly asks?: true;
}

const commands: Readonly<Record<Action, Command>> = {
  approve: { route: "runs/approve", idAs: "runId" },
  deny: { route: "runs/deny", idAs: "runId" },
  retry: { route: "retry" },
  reopen: { route: "reopen" },
  trigger: { route: "monitors/trigger", idAs: "taskId" },
  cancel: { route: "runs/cancel", idAs: "runId", asks: true },
  resolve: { route: "runs/resolve", idAs: "runId", asks: true },
  release: { route: "tasks/release", idAs: "taskId", asks: true },
  clear: { route: "monitors/clear", idAs: "taskId", asks: true },
  discard: { route: "discard", asks: true },
};

/** An approval is answered beside the request, and nowhere else. */
export const answers: readonly Action[] = ["approve", "deny"];

function send(verb: Action, { kind, id }: Explanation, seen: string): void {
  const { route, idAs } = commands[verb];
  const guard = verb === "retry" || verb === "reopen" ? {} : { seen };
  const input = { ...(idAs === undefined ? { kind, id } : { [idAs]: id }), ...guard };
  void attempt({ verb, target: { kind, id }, route, input });
}

interface Props {
  readonly entity: Explanation;
  /** Narrows what the server offers. */
  readonly only?: readonly Action[];
  readonly isDisabled?: boolean;
}

/** A button for each action that would help an entity. Each acts on the entity as it is shown. */
export function ActionButtons({ entity, only, isDisabled = false }: Props): VNode {
  const asking = useSignal<Action | null>(null);
  const pending = pendingOn(entity);
  const isInert = isDisabled || pending !== undefined;
  const offered = entity.actions.filter((verb) => only?.includes(verb) ?? !answers.includes(verb));
  const press = (verb: Action, { detail: clicks }: TargetedMouseEvent<HTMLElement>) => {
    // The second half of a double click could land on what the first has brought about, such as the next request.
    if (isInert || clicks > 1) return;
    if (commands[verb].asks) asking.value = verb;
    else send(verb, entity, entity.seen);
  };
  const asked = asking.value;
  return (
    <div class="buttons">
      {offered.map((verb) => (
        <button
          key={verb}
          class={commands[verb].asks || verb === "deny" ? "danger" : "solid"}
          aria-disabled={isInert}
          aria-busy={pending === verb}
          onClick={(event) => press(verb, event)}
        >
          {sentence(verb)}
        </button>
      ))}
      {asked !== null && (
        <Question
          verb={asked}
          entity={entity}
          onYes={(seen) => send(asked, entity, seen)}
          onClose={() => (asking.value = null)}
        />
      )}
    </div>
  );
}
