import type { VNode } from "preact";
import { sentence } from "../parts/text.ts";
import type { KindInfo, Status } from "../server/answers.ts";
import { useRead } from "../server/reads.ts";
import * as sources from "../server/sources.ts";
import { addressOf, pages } from "./addresses.ts";
import { useKeys } from "./keys.tsx";
import { place } from "./navigation.ts";
import { several, useSite } from "./site.ts";

/** The built-in kinds that an operator thinks of first, in that order. */
const foremost = ["task", "run", "workspace", "lease"];
const rankOf = ({ name, own }: KindInfo) => (foremost.includes(name) ? foremost.indexOf(name) : own ? 5 : 4);

/** The kinds in the menu's order, with the host's own last. */
export function inMenuOrder(kinds: readonly KindInfo[]): KindInfo[] {
  return kinds.toSorted((a, b) => rankOf(a) - rankOf(b));
}

/** How many of some kinds need a person. The server lists only so many, so there may be more. */
function Needy({ status, among }: { status: Status | undefined; among: readonly KindInfo[] }): VNode | null {
  const total = status?.stuck.filter(({ kind }) => among.some(({ name }) => name === kind)).length;
  if (!total) return null;
  return <b title="Stuck, or waiting for approval">{`${total}${status?.moreStuck ? "+" : ""}`}</b>;
}

export function Menu(): VNode {
  const kinds = inMenuOrder(useSite().kinds);
  const { answer: status } = useRead(sources.status);
  const [everyday, internal] = [kinds.filter((kind) => !kind.internal), kinds.filter((kind) => kind.internal)];
  const numbered = ["", ...everyday.map(({ name }) => name)].slice(0, 10);
  useKeys(Object.fromEntries(numbered.map((page, digit) => [digit, () => location.assign(addressOf(page))])));

  const current = place.value.page;
  const entry = (page: string, text: string, among: readonly KindInfo[] = []) => (
    <a key={page} href={addressOf(page)} aria-current={page === current ? "page" : undefined}>
      {text}
      <Needy status={status} among={among} />
    </a>
  );
  const kindEntry = (kind: KindInfo) => entry(kind.name, sentence(several(kind)), [kind]);
  return (
    <nav aria-label="Menu">
      <div>{entry("", "Needs attention", kinds)}</div>
      <div>{everyday.map(kindEntry)}</div>
      <div>
        {entry(pages.limits, "Limits and pools")}
        {entry(pages.usage, "Usage")}
      </div>
      <details open={internal.some(({ name }) => name === current)}>
        <summary>
          Internals
          <Needy status={status} among={internal} />
        </summary>
        {internal.map(kindEntry)}
      </details>
    </nav>
  );
}
