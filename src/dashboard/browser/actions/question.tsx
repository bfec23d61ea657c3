import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { place } from "../frame/navigation.ts";
import { Trouble } from "../parts/loaded.tsx";
import { sentence, words } from "../parts/text.ts";
import type { Action, Explanation, Stakes } from "../server/answers.ts";
import { type Reading, resyncs } from "../server/reads.ts";
import { asFailure, get } from "../server/request.ts";
import { withdraw } from "./attempts.ts";
import { Consequences, Losses } from "./consequences.tsx";

/** Looks afresh as the question opens. Once there is an answer, it is never swapped under the reader. */
function useStakes({ kind, id }: Explanation, isWanted: boolean): Reading<Stakes> {
  const closed = useRef(new AbortController()).current;
  const again = () => {
    reading.value = { again };
    get("stakes", { kind, id }, closed.signal).then(
      (answer) => (reading.value = { answer, again }),
      (error) => (reading.value = { failure: asFailure(error), again }),
    );
  };
  const reading = useSignal<Reading<Stakes>>({ again });
  useLayoutEffect(() => {
    if (isWanted) again();
    const unsubscribe = resyncs.subscribe(() => reading.peek().failure && again());
    return () => {
      unsubscribe();
      closed.abort();
    };
  }, []);
  return reading.value;
}

interface Props {
  readonly verb: Action;
  readonly entity: Explanation;
  /** Is given what the operator saw. */
  readonly onYes: (seen: string) => void;
  readonly onClose: () => void;
}

/** Asks before what cannot be undone. It closes when its page is left, or when what it asks about has changed. */
export function Question({ verb, entity, onYes, onClose }: Props): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  const opened = useRef({ entity, place: place.value }).current;
  const stakes = useStakes(entity, verb === "discard");
  const close = () => dialog.current?.close();
  const hasChanged =
    entity.seen !== opened.entity.seen || entity.status !== opened.entity.status || !entity.actions.includes(verb);
  const hasLeft = place.value !== opened.place;

  useLayoutEffect(() => dialog.current?.showModal(), []);
  useLayoutEffect(() => {
    if (hasChanged && dialog.current?.open) withdraw(verb, { kind: entity.kind, id: entity.id });
    if (hasChanged || hasLeft) close();
  }, [hasChanged, hasLeft]);

  const isHeld = entity.kind === "workspace" && (stakes.answer?.heldBy.length ?? 0) > 0;
  const seen = verb === "discard" ? stakes.answer?.seen : opened.entity.seen;
  const agree = () => {
    close();
    if (seen !== undefined) onYes(seen);
  };
  const [label, noun] = [sentence(verb), words(entity.kind)];
  return (
    <dialog ref={dialog} class="card question" aria-label={`${label} this ${noun}?`} onClose={onClose}>
      <div>
        <h2>
          {label} this {noun}?
        </h2>
        <p class="id">{entity.id}</p>
      </div>
      <div class="stack tight">
        {verb !== "discard" && <Consequences verb={verb} entity={opened.entity} />}
        {stakes.answer && <Losses stakes={stakes.answer} />}
        {stakes.failure && <Trouble reading={stakes} />}
        {verb === "discard" && !stakes.answer && !stakes.failure && <p class="note">Looking at what would be lost…</p>}
      </div>
      <div class="buttons">
        <button autofocus onClick={close}>
          Go back
        </button>
        <button class="danger solid" disabled={seen === undefined || isHeld} onClick={agree}>
          {label} {noun}
        </button>
      </div>
    </dialog>
  );
}
