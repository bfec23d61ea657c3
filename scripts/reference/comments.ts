// A field's meaning is written once, as the JSDoc comment that an editor shows on hover. Comments do not exist at run
// time, so this makes each an annotation of its Schema as the source is loaded. Only the reference does that.
import { registerHooks } from "node:module";
import * as Schema from "effect/Schema";
import { parseSync, Visitor } from "rolldown/utils";

/** What the rewritten source calls. Comments on anything but a Schema are passed over. */
export function commented(description: string, value: unknown): unknown {
  return Schema.isSchema(value) ? value.annotateKey({ description }) : value;
}

function rewrite(url: string, source: string): string {
  const { program, comments } = parseSync(url, source);
  const insertions: { at: number; text: string }[] = [];
  new Visitor({
    Property({ start, key, value, shorthand, method, kind }) {
      const comment = comments.findLast(({ end }) => end <= start);
      if (!comment?.value.startsWith("*") || source.slice(comment.end, start).trim() !== "") return;
      if (method || kind !== "init") return;
      const words = comment.value.replaceAll(/^\s*\*/gm, "").replaceAll(/\s+/g, " ");
      const name = shorthand ? `${source.slice(key.start, key.end)}: ` : "";
      insertions.push({ at: value.start, text: `${name}commented(${JSON.stringify(words.trim())}, ` });
      insertions.push({ at: value.end, text: ")" });
    },
  }).visit(program);
  const rewritten = insertions
    .toSorted((a, b) => b.at - a.at)
    .reduce((code, { at, text }) => code.slice(0, at) + text + code.slice(at), source);
  return `import { commented } from ${JSON.stringify(import.meta.url)};${rewritten}`;
}

/** Applies to the modules under `directory` that are imported from now on. */
export function annotateWithComments(directory: URL): void {
  registerHooks({
    load(url, context, next) {
      const loaded = next(url, context);
      if (!url.startsWith(directory.href) || loaded.source === undefined) return loaded;
      const source = typeof loaded.source === "string" ? loaded.source : new TextDecoder().decode(loaded.source);
      return source.includes('"effect/Schema"') ? { ...loaded, source: rewrite(url, source) } : loaded;
    },
  });
}
