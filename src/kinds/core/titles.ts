import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import { arg, field, type Statement } from "../../sql/statement.ts";

/** A text, or an array of texts, in one payload of each of several entities. */
interface Wanted {
  readonly kind: string;
  readonly ids: readonly string[];
  readonly name: string;
  readonly path: readonly string[];
}

/** Postgres will not read JSON that has a NUL or a lone surrogate anywhere in it, as a prompt may. */
const readable = String.raw`regexp_replace(replace(body, E'\\\\', E'\\u005c'), E'\\\\u(0000|d[89a-f]..)', '?', 'g')::json`;

const readWords: Statement<Wanted & { tenant: string }, { id: string; words: string[] }[]> = {
  sql: (s) => `
    select coalesce(json_agg(json_build_object('id', wanted, 'words', array(
      select left(word, ${limits.titleCharsMax + 1})
      from json_array_elements_text(case json_typeof(part) when 'array' then part else json_build_array(part) end) word
      limit ${limits.titleCharsMax}))), '[]')::text as out
    from jsonb_array_elements_text(${arg}->'ids') wanted cross join lateral (
      select ${readable} #> array(select jsonb_array_elements_text(${arg}->'path')) as part from ${s}.payloads
      where (tenant, kind, id, name) = (${field("tenant")}, ${field("kind")}, wanted, ${field("name")})
        and octet_length(body) <= ${limits.titleSourceBytesMax} limit 1
    ) p where json_typeof(part) <> 'null'`,
};

/** Titles by id, in one read. Only as much of each payload as a title can hold leaves the database. */
export function titlesIn(
  { tenant, run }: Reader,
  wanted: Wanted,
  toTitle: (words: readonly string[]) => string = firstLine,
): Fx<Map<string, string>> {
  if (wanted.ids.length === 0) return Effect.succeed(new Map());
  return Effect.map(
    run(readWords, { tenant, ...wanted }),
    (found) => new Map(found.map(({ id, words }) => [id, toTitle(words)])),
  );
}

function firstLine([text = ""]: readonly string[]): string {
  return text.trim().replace(/[\r\n].*/s, "");
}
