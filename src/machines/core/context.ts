import * as Schema from "effect/Schema";
import type { StandardSchemaV1 } from "effect/StandardSchema";
import * as SchemaJITCompiler from "effect/schema/SchemaJITCompiler";
import { limits } from "../../limits.ts";
import { unstorableEscape } from "./text.ts";

/** A context as its schema gave it back, or the first thing that is wrong with it. */
export type Checked = { readonly context: unknown } | { readonly problem: string };

/** `Schema.is`, compiled on first use, for what is checked on every read. */
export function quickGuard(schema: Schema.Top): (value: unknown) => boolean {
  const type = Schema.toType(schema);
  SchemaJITCompiler.enable(type.ast);
  return Schema.is(type);
}

/** A Standard Schema that only checks. It is quick, and looks for what is wrong only when something is. */
export function quickSchema<Context>(schema: Schema.Codec<Context, unknown>): StandardSchemaV1<unknown, Context> {
  const isValid = quickGuard(schema);
  const thorough = Schema.toStandardSchemaV1(Schema.toType(schema))["~standard"];
  const validate = (value: unknown) => (isValid(value) ? { value: value as Context } : thorough.validate(value));
  return { "~standard": { version: 1, vendor: thorough.vendor, validate } };
}

export function checkContext(schema: StandardSchemaV1, context: unknown): Checked {
  const result = schema["~standard"].validate(context);
  if (result instanceof Promise) return { problem: "its schema is asynchronous, and a step cannot wait" };
  if (result.issues === undefined) return { context: result.value };
  const [{ path = [], message } = { message: "is invalid" }] = result.issues;
  const keys = path.map((part) => String(typeof part === "object" ? part.key : part));
  return { problem: `${["context", ...keys].join(".")}: ${message.replaceAll(/\s+/g, " ").slice(0, 200)}` };
}

type Kept = { readonly value: unknown } | { readonly problem: string };

/** A value as it would come back from the database, or why it could not be stored. */
export function asStored(name: string, value: unknown): Kept {
  try {
    const json = JSON.stringify(value) ?? "null";
    if (json.length > limits.ownJsonCharsMax)
      return { problem: `${name}: is over the limit of ${limits.ownJsonCharsMax} characters of JSON` };
    if (unstorableEscape.test(json)) return { problem: `${name}: must not hold NUL or a lone surrogate` };
    return { value: JSON.parse(json) };
  } catch {
    return { problem: `${name}: cannot be written as JSON` };
  }
}

/** The first part of a value that JSON would turn into something else. */
function unlikeJson(path: string, value: unknown): string | undefined {
  if (typeof value === "number" && !Number.isFinite(value)) return `${path}: is ${value}`;
  if (typeof value === "function" || typeof value === "symbol") return `${path}: is a ${typeof value}`;
  if (typeof value !== "object" || value === null) return undefined;
  if ("toJSON" in value || Symbol.toStringTag in value || value instanceof Error)
    return `${path}: is of the class ${value.constructor?.name}`;
  return Object.entries(value).reduce<string | undefined>(
    (found, [key, part]) => found ?? unlikeJson(`${path}.${key}`, part),
    undefined,
  );
}

/** As `asStored`, for what no schema decodes: a Date would arrive as text, whatever its type says, so it is refused. */
export function asStoredExactly(name: string, value: unknown): Kept {
  const kept = asStored(name, value);
  const unlike = "problem" in kept ? undefined : unlikeJson(name, value);
  return unlike === undefined ? kept : { problem: `${unlike}, which JSON cannot hold` };
}
