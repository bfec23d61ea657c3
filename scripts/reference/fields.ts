// The table of one input's fields.
import * as Schema from "effect/Schema";
import * as AST from "effect/SchemaAST";
import { Id } from "../../src/machines/core/text.ts";
import { Duration, Time } from "../../src/scalars.ts";

/** These mean the same in every input, so their Schemas need not say it each time. */
const usual: Readonly<Record<string, string>> = {
  runId: "The run.",
  taskId: "The task.",
  sourceId: "The source.",
  poolId: "The pool.",
  seen: "From `explain`, to act only on what you saw.",
};

const figure = (value: unknown) => Number(value).toLocaleString("en-US");

function bounded(ast: AST.AST): string {
  const { schema } = Schema.toJsonSchemaDocument(Schema.make(ast));
  const parts = [schema, ...(Array.isArray(schema.allOf) ? (schema.allOf as object[]) : [])];
  const { type, minimum, maximum, maxLength } = Object.assign({}, ...parts) as Record<string, unknown>;
  // A bound that only keeps the input storable tells a reader nothing.
  const tells = (bound: unknown) => typeof bound === "number" && bound < 2 ** 20;
  if (tells(maximum)) return `${String(type)}, ${figure(minimum)} to ${figure(maximum)}`;
  return tells(maxLength) ? `string (${figure(maxLength)})` : String(type);
}

function typeOf(ast: AST.AST): string {
  if (ast.encoding === Duration.ast.encoding) return "duration";
  if (ast.encoding === Time.ast.encoding) return "time";
  if (ast.checks === Id.ast.checks) return "id";
  if (AST.isUnion(ast)) return [...new Set(ast.types.filter((type) => !AST.isUndefined(type)).map(typeOf))].join(", ");
  if (AST.isLiteral(ast)) return `\`${String(ast.literal)}\``;
  if (AST.isArrays(ast)) return `list of ${[...new Set(ast.rest.map(typeOf))].join(", ")}`;
  if (AST.isObjects(ast)) return "object";
  if (AST.isBoolean(ast)) return "boolean";
  if (AST.isNull(ast)) return "null";
  return AST.isString(ast) || AST.isNumber(ast) ? bounded(ast) : "JSON";
}

function meaningOf(ast: AST.AST): string | undefined {
  const described = [ast.context?.annotations, AST.resolve(ast), AST.resolve(AST.toEncoded(ast))];
  return described.map((annotations) => annotations?.description).find((words) => typeof words === "string");
}

/** The fields inside a field, unless it can have several shapes. */
function inside(ast: AST.AST, path: string): string[] {
  if (AST.isArrays(ast)) return ast.rest.flatMap((item) => inside(item, `${path}[]`));
  if (!AST.isUnion(ast)) return rows(ast, `${path}.`);
  const shapes = ast.types.filter((type) => !AST.isUndefined(type) && !AST.isNull(type));
  return shapes.length === 1 ? shapes.flatMap((shape) => inside(shape, path)) : [];
}

function rows(ast: AST.AST, prefix: string): string[] {
  if (!AST.isObjects(ast)) return [];
  return ast.propertySignatures.flatMap(({ name, type }) => {
    const path = prefix + String(name);
    const meaning = meaningOf(type) ?? usual[String(name)];
    if (meaning === undefined) throw new Error(`The field ${path} needs a JSDoc comment that says what it means.`);
    return [
      `| \`${path}\` | ${typeOf(type)} | ${AST.isOptional(type) ? "" : "Yes"} | ${meaning} |`,
      ...inside(type, path),
    ];
  });
}

/** A table, unless there is nothing to say about any field. */
export function fieldsOf({ ast }: Schema.Top): string {
  const fields = AST.isObjects(ast) ? ast.propertySignatures : [];
  if (fields.length === 0) return "";
  if (fields.some(({ name, type }) => !(name in usual) || meaningOf(type) !== undefined))
    return ["| Field | Type | Required | Means |", "|---|---|---|---|", ...rows(ast, "")].join("\n");
  const names = fields.map(({ name, type }) => `${AST.isOptional(type) ? "optionally " : ""}\`${String(name)}\``);
  return `It takes ${names.join(", and ")}.`;
}
