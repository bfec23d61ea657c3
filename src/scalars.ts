import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import * as SchemaIssue from "effect/SchemaIssue";
import * as SchemaTransformation from "effect/SchemaTransformation";
import parseDuration from "parse-duration";
import { Temporal } from "temporal-polyfill";
import { type ErrorCode, type MoorlineError, refusal } from "./errors.ts";
import { nestedTooDeeply, stringifyFields } from "./json.ts";
import { limits } from "./limits.ts";
import { Id, Line, text } from "./machines/core/text.ts";

function toMs(value: string | number): number {
  if (typeof value === "number") return value;
  // The parser skips what it does not know, so each part is checked to be a number and a unit that it does.
  const parts = value.length > 64 ? [] : value.trim().split(/(?<=[a-z])(?:,|\s+and)?\s*(?=[\d.])/i);
  const isPart = (part: string) => /^\d*\.?\d+\s*[a-z]+$/i.test(part) && parseDuration(part) !== null;
  return parts.length > 0 && parts.every(isPart) ? (parseDuration(value) ?? NaN) : NaN;
}

/** A duration as people type it (`90s`, `1.5h`, `2 days`), or a number of milliseconds. */
export const Duration = Schema.Union([Schema.String, Schema.Finite])
  .check(
    Schema.makeFilter((value) => {
      const ms = toMs(value);
      if (Number.isNaN(ms))
        return `${JSON.stringify(value).slice(0, 70)} is not a duration; give a number and a unit, such as 90s, 1.5h or 2 days`;
      return (ms >= 0 && ms <= limits.durationMsMax) || "must be between zero and ten years";
    }),
  )
  .pipe(
    Schema.decodeTo(
      Schema.Finite,
      SchemaTransformation.transform<number, string | number>({
        decode: (value) => Math.ceil(Number(toMs(value).toFixed(3))),
        encode: (ms) => ms,
      }),
    ),
  );

function toEpochMs(value: string): number {
  try {
    return Temporal.Instant.from(value.trim()).round({ smallestUnit: "millisecond", roundingMode: "ceil" })
      .epochMilliseconds;
  } catch {
    return NaN;
  }
}

/** A time in ISO 8601. Without an offset it is ambiguous, and refused. */
export const Time = text(1, 64)
  .check(
    Schema.makeFilter((value) => {
      if (!Number.isNaN(toEpochMs(value))) return true;
      const lacksOffset = !Number.isNaN(toEpochMs(`${value.trim()}Z`));
      return lacksOffset
        ? `${JSON.stringify(value)} has no offset, so it is ambiguous; add Z or one such as +02:00`
        : `${JSON.stringify(value)} is not a time; give ISO 8601 with an offset, such as 2030-01-31T09:00:00Z`;
    }),
  )
  .pipe(
    Schema.decodeTo(
      Schema.Finite,
      SchemaTransformation.transform({ decode: toEpochMs, encode: (ms) => new Date(ms).toISOString() }),
    ),
  );

export function toStorable(value: string): string {
  // A code point takes at most two UTF-16 units.
  const characters = Array.from(value.slice(0, 2 * limits.lineCharsMax)).slice(0, limits.lineCharsMax);
  return characters.join("").toWellFormed().replaceAll("\0", "\uFFFD") || "no reason was given";
}

/** Words about what went wrong. To refuse them would leave the run as it was, so they are cut and mended instead. */
export const Remark = Schema.String.pipe(
  Schema.decodeTo(Schema.String, SchemaTransformation.transform({ decode: toStorable, encode: (value) => value })),
);

/** The name of a driver or a provider. */
export const Name = Schema.String.check(
  Schema.isPattern(/^[a-z0-9][a-z0-9._-]{0,62}$/i, {
    message: "must be 1 to 63 letters, digits, dots, dashes or underscores",
  }),
);

export const Tenant = text(1, limits.tenantCharsMax);

export function between(minimum: number, maximum: number): Schema.Int {
  return Schema.Int.check(Schema.isBetween({ minimum, maximum }));
}

const format = SchemaIssue.makeFormatterStandardSchemaV1();

/** Checks input. The refusal is one line that names the field, and an unknown field is refused like a wrong one. */
export function parse<A>(
  schema: Schema.Codec<A, unknown>,
  input: unknown,
  code: ErrorCode = "invalid_input",
): Effect.Effect<A, MoorlineError> {
  return Effect.mapError(Schema.decodeUnknownEffect(schema)(input, { onExcessProperty: "error" }), ({ issue }) => {
    const { issues } = format(issue);
    // Of a union's complaints, the deepest is about the member that was meant.
    const { path = [], message = "is invalid" } =
      issues.toSorted((a, b) => (b.path?.length ?? 0) - (a.path?.length ?? 0))[0] ?? {};
    const said = message
      .replace(/^(Unexpected key|Expected no excess).*/s, "is not a known field")
      .replace(/^Missing key.*/, "is required");
    const line = path.length > 0 ? `${path.map(String).join(".")}: ${said}` : said;
    return refusal(code, line.replaceAll(/\s+/g, " ").slice(0, 400));
  });
}

/** A payload as it is stored. */
export function serialize(name: string, value: unknown): Effect.Effect<string, MoorlineError> {
  return Effect.try({
    try: () => stringifyFields(value),
    catch: () => refusal("invalid_input", `${name}: cannot be written as JSON`),
  }).pipe(
    Effect.filterOrFail(
      (body) => body !== null,
      () => refusal("limit_exceeded", `${name}: ${nestedTooDeeply}`),
    ),
    Effect.filterOrFail(
      (body) => Buffer.byteLength(body) <= limits.payloadBytesMax,
      () => refusal("limit_exceeded", `${name}: is over the limit of ${limits.payloadBytesMax} bytes`),
    ),
  );
}

export function iso(ms: number): string;
export function iso(ms: number | null | undefined): string | null;
export function iso(ms: number | null | undefined): string | null {
  return typeof ms === "number" ? new Date(ms).toISOString() : null;
}

export function listOf<S extends Schema.Top>(item: S, most: number): Schema.$Array<S> {
  return Schema.Array(item).check(Schema.isMaxLength(most));
}

export const Trimmed = Schema.Trim.pipe(Schema.decodeTo(Line));

/** The `seen` of an explanation. With it, a command is refused as `conflict` if what it acts on has changed. */
export const Seen = Schema.optional(Id);

export const Callable = Schema.declare((value): value is () => unknown => typeof value === "function", {
  expected: "a function",
});
