/** What an element may hold. Absent values are left out, so that conditions can be written in place. */
export type Content = Node | string | null | undefined | false | readonly Content[];

type Attribute = string | boolean | ((event: Event) => void);

/** Spells out control characters and bidirectional overrides, which would hide or disguise the text around them. */
export function visible(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(/(?![\n\t])[\p{Cc}\p{Bidi_Control}]/gu, (character) => {
    const code = character.charCodeAt(0).toString(16);
    return code.length <= 2 ? `\\x${code.padStart(2, "0")}` : `\\u${code.padStart(4, "0")}`;
  });
}

function nodesOf(content: Content): (Node | string)[] {
  if (!content) return [];
  if (typeof content === "string") return [visible(content)];
  return content instanceof Node ? [content] : content.flatMap(nodesOf);
}

/** Makes an element. A string is always text, never markup; a function listens for the event of that name. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Readonly<Record<string, Attribute>> = {},
  ...content: Content[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...nodesOf(content));
  return element;
}

const identity = (element: Element) => element.getAttribute("href") ?? element.textContent;

/** Replaces what an element holds, unless it is the same. The keyboard's focus stays on the same link or button. */
export function fill(element: HTMLElement, ...content: Content[]): void {
  const next = element.cloneNode() as HTMLElement;
  next.append(...nodesOf(content));
  if (next.isEqualNode(element)) return;
  const focused = element.contains(document.activeElement) ? document.activeElement : null;
  element.replaceChildren(...next.childNodes);
  if (focused === null) return;
  const controls = [...element.querySelectorAll<HTMLElement>("a, button")];
  const same = controls.find((control) => identity(control) === identity(focused));
  (same ?? element.closest<HTMLElement>("[tabindex]"))?.focus({ preventScroll: true });
}
