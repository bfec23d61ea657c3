import { useSignal, useSignalEffect } from "@preact/signals";
import type { TargetedKeyboardEvent, TargetedSubmitEvent, VNode } from "preact";
import { useRef } from "preact/hooks";
import { Loaded } from "../parts/loaded.tsx";
import { Rows } from "../parts/rows.tsx";
import type { Item } from "../server/answers.ts";
import { useRead, useSteady } from "../server/reads.ts";
import { get } from "../server/request.ts";
import { route } from "../server/sources.ts";
import { entityAddress } from "./addresses.ts";
import { moveFocus, useKeys } from "./keys.tsx";
import { place } from "./navigation.ts";

/**
 * Opens the best match for what is in a field now. What is on the screen may be the answer to an earlier keystroke, so
 * this asks afresh, and does nothing if more has been typed meanwhile.
 */
export async function openBestMatch(
  field: HTMLInputElement,
  find: (text: string) => Promise<{ readonly items: readonly Item[] }>,
): Promise<boolean> {
  const text = field.value.trim();
  // The results below the field say why a search failed.
  const { items } = text === "" ? { items: [] } : await find(text).catch(() => ({ items: [] }));
  const best = items.find(({ id }) => id === text) ?? items[0];
  if (best === undefined || field.value.trim() !== text || !field.checkVisibility()) return false;
  location.assign(entityAddress(best.kind, best.id));
  return true;
}

function Results({ text }: { text: string }): VNode {
  return (
    <Loaded reading={useSteady(useRead(route("search", { text })))}>
      {({ items, more }) => (
        <>
          <Rows items={items} named none="No id begins with that." />
          {more && <p class="foot">There are more. Type more of the id.</p>}
        </>
      )}
    </Loaded>
  );
}

/** Finds an entity of any kind by the start of its id. */
export function Search(): VNode {
  const [dialog, field] = [useRef<HTMLDialogElement>(null), useRef<HTMLInputElement>(null)];
  const text = useSignal("");
  const close = () => dialog.current?.close();
  // The dialog is always in the page, so that the key after the slash is not lost.
  const open = () => {
    field.current?.form?.reset();
    text.value = "";
    dialog.current?.showModal();
  };
  useKeys({ "/": open });
  useSignalEffect(() => place.subscribe(close));

  const submit = async (event: TargetedSubmitEvent<HTMLFormElement>) => {
    event.preventDefault();
    if (field.current && (await openBestMatch(field.current, (text) => get("search", { text })))) close();
  };
  const move = (event: TargetedKeyboardEvent<HTMLDialogElement>) => {
    if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
    event.preventDefault();
    moveFocus(event.key === "ArrowDown" ? 1 : -1, dialog.current);
  };
  return (
    <>
      <button class="find" onClick={open}>
        Search <kbd aria-hidden>/</kbd>
      </button>
      <dialog
        ref={dialog}
        class="card finder"
        aria-label="Search"
        onKeyDown={move}
        onClose={() => dialog.current?.open || (text.value = "")}
        onClick={({ target }) => (target === dialog.current || (target as Element).closest("a")) && close()}
      >
        <form onSubmit={submit}>
          <input
            ref={field}
            aria-label="Any id"
            placeholder="Any id, or the start of one"
            autocomplete="off"
            autocapitalize="off"
            spellcheck={false}
            onInput={({ currentTarget }) => (text.value = currentTarget.value.trim())}
          />
        </form>
        {text.value !== "" && <Results text={text.value} />}
      </dialog>
    </>
  );
}
