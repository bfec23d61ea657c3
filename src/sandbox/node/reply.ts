import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { firstLineOf } from "../../causes.ts";
import { excessInMessage } from "../../json.ts";
import { orNull } from "../../process/errors.ts";
import { RunnerGone } from "../../runner/runners.ts";
import { CallFailed, SandboxError } from "../sandbox.ts";
import { garbage, type ReplyBody } from "../wire/frames.ts";

const decodeReply: (json: unknown) => Option.Option<ReplyBody> = Schema.decodeUnknownOption(
  Schema.Union([
    Schema.Struct({
      error: Schema.Literals(["gone", "superseded", "disk_full", "read_only", "failed"]),
      said: Schema.String,
    }),
    Schema.Struct({ result: Schema.Unknown }),
  ]),
);

/** Postgres stores neither NUL nor half a surrogate pair, which are the only ones that `JSON.stringify` escapes. */
const storable = (json: string): string =>
  json.replace(/\\(?:\\|u0000|ud[89a-f][0-9a-f]{2})/gi, (escaped) => (escaped === "\\\\" ? escaped : "\ufffd"));

/** The result in a reply. It throws what the call threw in the sandbox, or `garbage`. */
export function resultOf<Result>(method: string, body: Buffer, schema: Schema.ConstraintDecoder<Result>): Result {
  const json = String(body);
  if (excessInMessage(json) !== null) throw garbage(`The reply to ${method} is too intricate.`);
  const reply = Option.getOrNull(decodeReply(orNull(() => JSON.parse(storable(json)))));
  if (reply === null) throw garbage(`The reply to ${method} is not one.`);
  if ("error" in reply) {
    if (reply.error === "gone") throw new RunnerGone("The runner is gone.");
    throw reply.error === "failed" ? new CallFailed(method, firstLineOf(reply.said)) : new SandboxError(reply.error);
  }
  const result = Schema.decodeUnknownOption(schema)(reply.result);
  if (Option.isNone(result)) throw garbage(`The reply to ${method} is not what was asked for.`);
  return result.value;
}
