const stars = "***";

const inJson = (text: string) => JSON.stringify(text).slice(1, -1);
const asCode = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** A value as it is, and as JSON writers spell it: Python escapes all but ASCII, Go `<>&`, and PHP `/` as well. */
function spellings(value: string): string[] {
  const json = inJson(value);
  const ascii = json.replace(/[\x7f-\uffff]/g, asCode);
  const once = [json, ascii, json.replace(/[<>&]/g, asCode), ascii.replaceAll("/", "\\/")];
  return [value, value.replaceAll("\n", "\r\n"), ...once, ...once.map(inJson)];
}

/** Hides the values of secrets. */
export class Mask {
  readonly #spellings: readonly string[];

  constructor(secrets: Iterable<string>) {
    // A value that was read from a file often ends in a newline, which whoever uses it drops.
    const values = [...secrets].map((value) => value.trim()).filter(Boolean);
    this.#spellings = [...new Set(values.flatMap(spellings))];
  }

  text(text: string): string {
    return this.part(text, 0, text.length).shown;
  }

  /** A copy of a JSON value, with its strings and keys masked. A number that shows a secret becomes a string. */
  json(value: unknown): unknown {
    if (this.#spellings.length === 0 || value === null) return value;
    if (typeof value === "string") return this.text(value);
    if (typeof value === "number") return this.text(String(value)) === String(value) ? value : stars;
    if (Array.isArray(value)) return value.map((item) => this.json(item));
    if (typeof value !== "object") return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.text(key), this.json(item)]));
  }

  /** Masks from `from` up to `to`. A secret that begins before `to` is taken whole, and `end` says how far that went. */
  part(text: string, from: number, to: number): { readonly shown: string; readonly end: number } {
    const spans: [start: number, end: number][] = [];
    for (const spelling of this.#spellings) {
      for (let at = text.indexOf(spelling); at >= 0 && at < to; at = text.indexOf(spelling, at + 1)) {
        spans.push([at, at + spelling.length]);
      }
    }
    let shown = "";
    let end = from;
    for (const [start, stop] of spans.sort(([a], [b]) => a - b)) {
      if (stop <= end) continue;
      if (start >= end || shown === "") shown += text.slice(end, start) + stars;
      end = stop;
    }
    return { shown: shown + text.slice(end, to), end: Math.max(end, to) };
  }

  /** Where the end of a text starts to look like a secret's beginning, or like half a character. */
  doubtfulFrom(text: string): number {
    let from = /[\ud800-\udbff]/.test(text.slice(-1)) ? text.length - 1 : text.length;
    for (const spelling of this.#spellings) {
      const first = spelling.charAt(0);
      let at = text.indexOf(first, text.length - spelling.length + 1);
      while (at >= 0 && at < from && !spelling.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0) from = Math.min(from, at);
    }
    return from;
  }
}

/** Masks a text that comes in chunks, by holding back an end that the next chunk could make a secret. */
export class MaskedStream {
  readonly #mask: Mask;
  #held = "";
  /** How much of what is held has been given out already, as itself or as stars. */
  #given = 0;

  constructor(mask: Mask) {
    this.#mask = mask;
  }

  push(chunk: string): string {
    const text = this.#held + chunk;
    const to = this.#mask.doubtfulFrom(text);
    const { shown, end } = this.#mask.part(text, this.#given, to);
    this.#held = text.slice(to);
    this.#given = end - to;
    return shown;
  }

  /** Gives out what is held, unless that is over `charsMax`. If it was a secret's beginning, the rest is still masked. */
  release(charsMax: number = Infinity): string {
    if (this.#held.length > charsMax) return "";
    const { shown, end } = this.#mask.part(this.#held, this.#given, this.#held.length);
    this.#given = end;
    return shown;
  }
}
