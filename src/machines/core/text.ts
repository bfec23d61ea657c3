import * as Schema from "effect/Schema";
import { limits } from "../../limits.ts";

/** Text that Postgres can hold, of `min` to `max` characters (code points). */
export function text(min: number, max: number): Schema.String {
  return Schema.String.check(
    Schema.makeFilter(
      (value) => {
        // A code point takes at most two UTF-16 units, so only a borderline string needs counting.
        const length = value.length > max && value.length <= 2 * max ? Array.from(value).length : value.length;
        if (length < min || length > max) return `must have ${min} to ${max} characters`;
        return (value.isWellFormed() && !value.includes("\0")) || "must not hold NUL or a lone surrogate";
      },
      { toJsonSchema: () => ({ minLength: min, maxLength: max }) },
    ),
  );
}

export const Id = text(1, limits.idCharsMax);
export const Line = text(1, limits.lineCharsMax);

/** Finds, in JSON, the escape of a character that Postgres cannot hold. */
export const unstorableEscape: RegExp = /(?<!\\)(\\\\)*\\u(0000|d[89a-f])/;
