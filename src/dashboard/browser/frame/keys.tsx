import { Fragment, type VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { refresh } from "../server/reads.ts";

/** Shortcuts, for as long as the component is shown. None of them may change an entity. */
export function useKeys(shortcuts: Readonly<Record<string, () => unknown>>): void {
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const { key, ctrlKey, metaKey, altKey } = event;
      const isTyping = (event.target as Element).closest("input, select, textarea, dialog[open]") !== null;
      if (ctrlKey || metaKey || altKey || isTyping || !Object.hasOwn(shortcuts, key)) return;
      event.preventDefault();
      shortcuts[key]?.();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  });
}

/** Moves the focus to the next or the previous row's link. */
export function moveFocus(by: 1 | -1, within: ParentNode | null = document.querySelector("main")): void {
  const links = [...(within?.querySelectorAll<HTMLElement>(".row .open") ?? [])];
  const current = links.findIndex((link) => link.closest(".row")?.contains(document.activeElement));
  links[Math.max(0, current + by)]?.focus();
}

const help = { "0–9": "go to", "j k": "move", r: "read again" };

export function KeyHelp(): VNode {
  useKeys({ j: () => moveFocus(1), k: () => moveFocus(-1), r: () => refresh() });
  return (
    <dl class="keys" aria-label="Keys">
      {Object.entries(help).map(([keys, meaning]) => (
        <Fragment key={keys}>
          <dt>
            <kbd>{keys}</kbd>
          </dt>
          <dd>{meaning}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
