import { type ComponentChildren, options } from "preact";

/** Spells out control characters and bidirectional overrides, which would hide or disguise the text around them. */
export function visible(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

function spelledOut(children: ComponentChildren): ComponentChildren {
  if (typeof children === "string") return visible(children);
  return Array.isArray(children) ? children.map(spelledOut) : children;
}

/** Has every text that is put in an element pass through `visible`, so that no page can forget to. */
export function spellOutAllText(): void {
  const next = options.vnode?.bind(options);
  options.vnode = (node) => {
    if (node.props.children !== undefined) node.props.children = spelledOut(node.props.children);
    next?.(node);
  };
}

/** A message of the server's, as a sentence begins. */
export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** The same, with its full stop. */
export function fullSentence(text: string): string {
  return sentence(text).replace(/(?<![.?!])$/, ".");
}

/** A stored name, such as `in_progress` or `keptUntil`, in words. */
export function words(name: string): string {
  return name.replaceAll("_", " ").replace(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** A sum of counts, each of which the server stops at a limit. */
export function cappedSum(counts: readonly number[], limit: number): string {
  const sum = counts.reduce((total, count) => total + count, 0);
  return `${sum.toLocaleString()}${counts.some((count) => count >= limit) ? "+" : ""}`;
}

/** A currency is whatever an agent called it, so it is not looked up. */
export function money(amount: number, currency: string): string {
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: amount < 1 ? 4 : 2 };
  return `${amount.toLocaleString([], digits)} ${currency}`;
}
