import * as Effect from "effect/Effect";
import type { Found } from "../../actors/loading.ts";
import { fromRow } from "../../actors/rows.ts";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { Entity } from "../../machines/core/entity.ts";
import type { Unreadable } from "../../machines/core/snapshot.ts";
import type { Rows } from "../../sql/reads.ts";
import { summarize } from "./summary.ts";
import type { Item, KindView } from "./view.ts";

type Kinds = Readonly<Record<string, { readonly view: Pick<KindView, "caption" | "titles"> }>>;
type Listed = Pick<Found<Entity | Unreadable>, "entity" | "circumstances"> & {
  readonly row: Parameters<typeof summarize>[1];
};

export function cutTo(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text;
}

const oneLine = (title: string) => cutTo(title.split(/[\n\r\u2028\u2029]+/).join(" "), limits.titleCharsMax);

/** Entities of any kinds, as a list shows them. Its reads are by kind, and none by row. */
export const itemsOf: (kinds: Kinds, reader: Reader, listed: readonly Listed[]) => Fx<Item[]> = Effect.fnUntraced(
  function* (kinds, reader, listed) {
    const readable = listed.flatMap(({ entity }) => ("unreadable" in entity ? [] : entity));
    const titles = new Map<string, ReadonlyMap<string, string | undefined>>();
    for (const [kind, entities] of Map.groupBy(readable, (entity) => entity.kind)) {
      const reading = kinds[kind]?.view.titles?.(entities, reader);
      if (reading) titles.set(kind, yield* reading);
    }
    return listed.map(({ row, circumstances, entity }) => {
      const summary = summarize(reader.lifecycles, row, circumstances, entity);
      const stuck = summary.wait?.stuck ? summary.wait.reason : null;
      if ("unreadable" in entity) return { ...summary, taskId: null, title: null, problem: stuck };
      const {
        taskId = reader.lifecycles[entity.kind]?.leader?.(entity.context).id ?? null,
        title = null,
        problem = stuck,
      } = kinds[entity.kind]?.view.caption?.(entity) ?? {};
      const best = titles.get(entity.kind)?.get(entity.id) || title;
      return { ...summary, taskId, title: best && oneLine(best), problem };
    });
  },
);

/** The first `most` of some rows, ready for `itemsOf`. */
export function listedIn({ lifecycles }: Reader, { rows, ...circumstances }: Rows, most: number): Listed[] {
  return rows.slice(0, most).map((row) => ({ row, circumstances, entity: fromRow(lifecycles, row) }));
}
