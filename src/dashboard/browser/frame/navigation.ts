import { type Signal, signal } from "@preact/signals";
import type { Query } from "../server/request.ts";
import { signInByAddress } from "../server/sign-in.ts";
import { addressOf, type Place, placeAt } from "./addresses.ts";

/** Where the address bar points. */
export const place: Signal<Place> = signal(placeAt(""));

/** How a page was left. */
interface Bookmark {
  readonly top: number;
  /** The link that had the focus, and which of those with that address it was. */
  readonly link: { readonly href: string; readonly nth: number } | null;
}

const bookmarks = new Map<number, Bookmark>();
const main = () => document.querySelector("main");
const linksTo = (href: string) => [...(main()?.querySelectorAll<HTMLElement>(`a[href="${CSS.escape(href)}"]`) ?? [])];

/** Tells this entry in the browser's history from others with the same address. */
function visit(): number {
  if (history.state === null) history.replaceState(Math.random(), "");
  return history.state;
}

function bookmark(focused: Element | null): Bookmark {
  const href = focused?.closest("main a")?.getAttribute("href");
  return { top: scrollY, link: href ? { href, nth: linksTo(href).indexOf(focused as HTMLElement) } : null };
}

/** Tries again as the page fills, until it has succeeded or the reader has moved. */
function restore({ top, link }: Bookmark, left: AbortSignal): void {
  const attempt = () => {
    const target = link && linksTo(link.href)[link.nth];
    scrollTo(0, top);
    target?.focus({ preventScroll: true });
    if (target !== undefined && Math.abs(scrollY - top) < 1) filling.disconnect();
  };
  const filling = new MutationObserver(attempt);
  filling.observe(document.body, { childList: true, subtree: true });
  left.addEventListener("abort", () => filling.disconnect());
  for (const type of ["wheel", "pointerdown", "keydown"]) {
    addEventListener(type, () => filling.disconnect(), { signal: left, passive: true });
  }
  requestAnimationFrame(() => left.aborted || attempt());
}

/** Keeps `place` true. A new page starts at its top, and one that is returned to is as it was left. */
export function followAddress(): void {
  let current = { visit: visit(), left: new AbortController() };
  // Following a link takes the focus from it before the address has changed.
  let focused: Element | null = null;
  addEventListener("focusin", ({ target }) => (focused = target as Element));
  history.scrollRestoration = "manual";
  place.value = placeAt(location.hash);

  addEventListener("hashchange", ({ oldURL, newURL }) => {
    void signInByAddress(new URL(newURL).hash, new URL(oldURL).hash);
    bookmarks.set(current.visit, bookmark(focused));
    current.left.abort();
    current = { visit: visit(), left: new AbortController() };
    const [from, to] = [place.peek(), placeAt(location.hash)];
    place.value = to;

    const known = bookmarks.get(current.visit);
    const isSamePage = from.page === to.page && from.query.id === to.query.id && from.query.cursor === to.query.cursor;
    if (!isSamePage) main()?.focus({ preventScroll: true });
    if (known !== undefined) restore(known, current.left.signal);
    else if (!isSamePage) scrollTo(0, 0);
  });
}

/** Changes the address of the page that is shown, without a new entry in the history. */
export function amendAddress(changes: Query): void {
  const { page, query } = place.peek();
  history.replaceState(history.state, "", addressOf(page, { ...query, ...changes }));
  place.value = placeAt(location.hash);
}
