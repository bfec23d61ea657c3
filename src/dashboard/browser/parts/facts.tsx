import type { ComponentChildren, VNode } from "preact";

/** Values by their labels. Those that are absent or empty are left out, so conditions can be written in place. */
export type FactList = Readonly<Record<string, ComponentChildren>>;

const isGiven = (value: ComponentChildren) => [value].flat().some((each) => Boolean(each) || each === 0);

/** Labelled values: side by side in a `strip`, or one below another in a `sheet`. */
export function Facts({ facts, look = "sheet" }: { facts: FactList; look?: "strip" | "sheet" }): VNode | null {
  const given = Object.entries(facts).filter(([, value]) => isGiven(value));
  if (given.length === 0) return null;
  return (
    <dl class={look}>
      {given.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

export function code(text: string | null): VNode | null {
  return text ? <code>{text}</code> : null;
}

/** What an agent, a sender or a host wrote, as it is, with its lines and names. */
export function Verbatim({ value }: { value: unknown }): VNode {
  return (
    <pre class="verbatim" tabIndex={0}>
      {typeof value === "string" ? value : JSON.stringify(value, null, 2)}
    </pre>
  );
}
