import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import { visible } from "./text.ts";

export function useTitle(title: string): void {
  useLayoutEffect(() => void (document.title = `${visible(title)} · Moorline`), [title]);
}

interface Titled {
  readonly title: string;
  readonly children?: ComponentChildren;
}

/** A page's title, with its controls. */
export function Heading({ title, children }: Titled): VNode {
  useTitle(title);
  return (
    <header>
      <h1>{title}</h1>
      {children}
    </header>
  );
}

/** A titled panel, with a badge or a control beside its title. */
export function Card({ title, beside, children }: Titled & { beside?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <div class="card-head">
        <h2>{title}</h2>
        {beside}
      </div>
      {children}
    </section>
  );
}

export interface Tab {
  readonly text: string;
  readonly href: string;
  readonly isCurrent: boolean;
  readonly count?: string | undefined;
}

/** Links of which one is current: `tabs` for the parts of a page, `pills` for a filter, and `totals` for figures. */
export function Tabs(props: { label: string; look: "tabs" | "pills" | "totals"; tabs: readonly Tab[] }): VNode {
  return (
    <nav class={props.look} aria-label={props.label}>
      {props.tabs.map(({ text, href, isCurrent, count }) => (
        <a key={href} href={href} aria-current={isCurrent ? "true" : undefined}>
          {text}
          {count !== undefined && <b>{count}</b>}
        </a>
      ))}
    </nav>
  );
}
