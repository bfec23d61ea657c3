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

/** A value as it would come back from the database, or why it could not be stored. */
export function asStored(name: string, value: unknown): { readonly value: unknown } | { readonly problem: string } {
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
