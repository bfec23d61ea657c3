/** Control characters, and those that reorder what a terminal shows. */
const unprintable = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

const unicodeEscape = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
const spell = (character: string) => (character === "\n" ? "\\n" : unicodeEscape(character).replace("u00", "x"));

/** Text that stays on one line and cannot drive a terminal. */
export function inert(text: string): string {
  return text.replace(unprintable, spell);
}

/** As `inert`, but lines and tabs are kept. */
export function inertLines(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(unprintable, (found) => ("\n\t".includes(found) ? found : spell(found)));
}

/** JSON on one line, with the escapes that `JSON.stringify` leaves out. */
export function inertJson(value: unknown): string {
  return JSON.stringify(value).replace(unprintable, unicodeEscape);
}

/** Inert text of at most `most` characters. The middle gives way, since a path or a command may differ only at its end. */
export function shorten(text: string, most: number): string {
  const all = Array.from(inert(text));
  if (all.length <= most) return all.join("");
  const head = Math.floor(most / 2);
  return `${all.slice(0, head).join("")}…${all.slice(all.length - (most - head - 1)).join("")}`;
}

/** Inert lines of about `width`. A quoted command is never broken, so that it can be copied. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  for (const word of inert(text.replaceAll("\n", " ")).match(/"[^"]*"\S*|\S+/g) ?? []) {
    const last = lines.at(-1);
    if (last !== undefined && last.length + word.length < width) lines[lines.length - 1] = `${last} ${word}`;
    else lines.push(word);
  }
  return lines;
}

/** A length of time in its two largest units, such as `3h 20m`. */
export function span(ms: number): string {
  const seconds = Math.max(0, Math.round(ms / 1000));
  const parts = [
    `${Math.floor(seconds / 86_400)}d`,
    `${Math.floor(seconds / 3600) % 24}h`,
    `${Math.floor(seconds / 60) % 60}m`,
    `${seconds % 60}s`,
  ];
  const isSome = (part: string) => !part.startsWith("0");
  return parts.slice(parts.findIndex(isSome)).slice(0, 2).filter(isSome).join(" ") || "0s";
}

/** Lines with their cells lined up. */
export function table(rows: readonly (readonly string[])[], indent = ""): string[] {
  const cells = rows.map((row) => row.map(inert));
  const widths = cells[0]?.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0))) ?? [];
  return cells.map((row) =>
    (indent + row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ")).trimEnd(),
  );
}
