import { kinds } from "./kinds.ts";
import { listAddress } from "./routes.ts";

/** Moves the focus to the next or the previous row's link. */
function moveFocus(by: 1 | -1): void {
  const links = [...document.querySelectorAll<HTMLElement>(".row a")];
  const current = links.findIndex((link) => link === document.activeElement);
  links[Math.max(0, current + by)]?.focus();
}

/** Opens the menu's entry at this position. */
function goTo(position: number): void {
  const address = ["#/", ...kinds().map(({ name }) => listAddress(name))][position];
  if (address !== undefined) location.assign(address);
}

/** Listens for the shortcuts. None of them changes an entity. */
export function listenForKeys(reread: () => void, signal: AbortSignal): void {
  const shortcuts: Readonly<Record<string, () => unknown>> = {
    ...Object.fromEntries(Array.from({ length: 10 }, (_, digit) => [digit, () => goTo(digit)])),
    "/": () => document.querySelector<HTMLElement>("search input")?.focus(),
    j: () => moveFocus(1),
    k: () => moveFocus(-1),
    r: reread,
  };
  const onKey = (event: KeyboardEvent) => {
    const { key, ctrlKey, metaKey, altKey } = event;
    const target = event.target as HTMLElement;
    if (target.matches("search input") && (key === "Enter" || key === "ArrowDown")) moveFocus(1);
    else if (ctrlKey || metaKey || altKey || target.closest("input, select, dialog") || !shortcuts[key]) return;
    else shortcuts[key]();
    event.preventDefault();
  };
  addEventListener("keydown", onKey, { signal });
}
