import * as Schema from "effect/Schema";
import { delays, exportLimits, limits } from "../../limits.ts";
import { Line } from "../../machines/core/text.ts";
import { WorkspaceFailureReason } from "../../machines/workspace/failure.ts";
import { Risk } from "../../machines/workspace/storage.ts";
import { ObjectId } from "../../providers/git/export/format.ts";
import { urlOf } from "../../providers/git/export/opened.ts";
import { type ProviderRequest, WorkspaceError } from "../../providers/provider.ts";
import type { Caller } from "../calls.ts";
import type { Answer, CheckoutCalls, Checkouts, Timed } from "./checkouts.ts";

const CheckedOut = Schema.Struct({
  binding: Line,
  path: Line,
  branch: Schema.NullOr(Line),
  baseCommit: ObjectId,
  notes: Schema.Array(Line).check(Schema.isMaxLength(limits.checkoutNotesMax)),
  fresh: Schema.Boolean,
});

const Saving = Schema.Union([
  Schema.Struct({ outcome: Schema.Literal("written") }),
  Schema.Struct({
    outcome: Schema.Literals(["too_large", "unsavable"]),
    risks: Schema.Array(Risk).check(Schema.isMaxLength(limits.risksKeptMax)),
  }),
]);

const answerOf = <A>(answer: Schema.Decoder<A>): Schema.Decoder<Answer<A>> =>
  Schema.Union([Schema.Struct({ answer }), Schema.Struct({ failure: WorkspaceFailureReason })]);

function unwrap<A>(result: Answer<A>): A {
  if ("failure" in result) throw new WorkspaceError(result.failure);
  return result.answer;
}

function timed<Request extends ProviderRequest>({ deadline, ...request }: Request): Timed<Request> {
  const source = { ...request.source, repository: urlOf(request.source.repository) };
  return { ...request, source, leftMs: deadline - Date.now() };
}

/** The porter gives up at the deadline, and gets a little longer to say so. */
const answerMsFor = ({ deadline }: ProviderRequest) => Math.max(0, deadline - Date.now()) + delays.providerGraceMs;

/** A sandbox's checkouts, as a node sees them. */
export function remoteCheckouts(call: Caller<CheckoutCalls>): Checkouts {
  return {
    async checkOut({ request, saved, read, keep }) {
      const finding = { result: answerOf(Schema.NullOr(CheckedOut)), answerMs: answerMsFor(request) };
      const found = keep ? unwrap(await call("checkouts.find", { request: timed(request) }, finding)) : null;
      if (found !== null) return { ...found, baseCommit: saved?.baseCommit ?? found.baseCommit };
      const making = {
        result: answerOf(CheckedOut),
        answerMs: answerMsFor(request),
        input: saved ? read() : undefined,
      };
      const made = unwrap(await call("checkouts.make", { request: timed(request), saved }, making));
      return { ...made, baseCommit: saved?.baseCommit ?? made.baseCommit };
    },
    async save({ request, baseCommit, write, bytesMax: wanted = exportLimits.bytesMax }) {
      const bytesMax = Math.min(wanted, exportLimits.bytesMax);
      const options = {
        result: answerOf(Saving),
        answerMs: answerMsFor(request),
        output: { bytesMax, consume: write },
      };
      return unwrap(await call("checkouts.save", { request: timed(request), baseCommit, bytesMax }, options));
    },
  };
}
