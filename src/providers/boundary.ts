import * as Clock from "effect/Clock";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { delays, limits } from "../limits.ts";
import { type WorkspaceFailure, workspaceFailure } from "../machines/workspace/failure.ts";
import {
  type Contract,
  Diff,
  Finalized,
  Inspection,
  Prepared,
  Reclaimed,
  Removal,
  Risk,
} from "../machines/workspace/storage.ts";
import type { ProviderConnection } from "./connection.ts";
import { Itemized } from "./itemized.ts";
import type { BoundRequest, InspectRequest, ProviderRequest } from "./provider.ts";
import type { Operation, Reply, Send } from "./reply.ts";

const WithItems = Schema.Struct({
  ...Inspection.fields,
  allRisks: Schema.optionalKey(Schema.Array(Risk)),
  itemized: Schema.optionalKey(Itemized),
});

/** A connection over `send` that trusts nothing on the other side: not its answers, and not its timing. */
export function connectionOver(name: string, contract: () => Contract | null, send: Send): ProviderConnection {
  const call = <A>(operation: Operation, answer: Schema.Decoder<A>, request: ProviderRequest) =>
    withinDeadline(request.deadline, (signal) => send(operation, request, signal)).pipe(
      Effect.flatMap((reply) => ("failure" in reply ? Effect.fail(reply.failure) : decode(answer, reply.answer))),
    );

  const callBound = <A extends { binding: string }>(
    operation: Operation,
    answer: Schema.Decoder<A>,
    request: InspectRequest,
  ) =>
    Effect.filterOrFail(
      call(operation, answer, request),
      ({ binding }) => binding === request.binding,
      () => workspaceFailure("provider", "binding_mismatch"),
    );

  /** With no contract yet, the call itself says why there is none. */
  const callOptional = <A extends { binding: string }>(
    operation: "finalize" | "reclaim" | "diff",
    answer: Schema.Decoder<A>,
    request: BoundRequest,
  ) =>
    Effect.suspend(() => {
      const declared = contract();
      return declared === null || declared[operation]
        ? callBound(operation, answer, request)
        : Effect.fail(workspaceFailure("provider", "unsupported_operation"));
    });

  return {
    name,
    contract,
    prepare: (request) => call("prepare", Prepared, request),
    inspect: (request) => callBound("inspect", Inspection, request),
    itemize: (request) =>
      Effect.map(
        callBound("inspect", WithItems, { ...request, itemize: true }),
        ({ allRisks: risks = [], itemized, ...inspection }) => ({ inspection, risks, itemized }),
      ),
    remove: (request) => callBound("remove", Removal, request),
    finalize: (request) => callOptional("finalize", Finalized, request),
    reclaim: (request) => callOptional("reclaim", Reclaimed, request),
    diff: (request) => Effect.map(callOptional("diff", Diff, request), bounded),
  };
}

/** Cuts a patch that is over the limit, at the end of a line. */
function bounded(diff: Diff): Diff {
  if (diff.patch.length <= limits.patchCharsMax) return diff;
  const end = diff.patch.lastIndexOf("\n", limits.patchCharsMax - 1) + 1;
  return { ...diff, patch: diff.patch.slice(0, end), truncated: true };
}

/** Aborts the call at the deadline, and stops waiting for it a little later. */
const withinDeadline = Effect.fnUntraced(function* (
  deadline: number,
  call: (signal: AbortSignal) => Promise<Reply>,
): Effect.fn.Return<Reply> {
  const overdue = new AbortController();
  const giveUp = Effect.sleep(Math.max(0, deadline - (yield* Clock.currentTimeMillis))).pipe(
    Effect.andThen(Effect.sync(() => overdue.abort(new DOMException("the deadline has passed", "TimeoutError")))),
    Effect.andThen(Effect.sleep(delays.providerGraceMs)),
    Effect.as({ failure: workspaceFailure("timeout") }),
  );
  const reply = Effect.promise((interrupted) => call(AbortSignal.any([interrupted, overdue.signal])));
  return yield* Effect.raceFirst(reply, giveUp);
});

/** The parse error is dropped, since it quotes what the provider wrote. */
function decode<A>(schema: Schema.Decoder<A>, answer: unknown): Effect.Effect<A, WorkspaceFailure> {
  return Effect.try({
    try: () => Schema.decodeUnknownSync(schema)(tidy(answer)),
    catch: () => workspaceFailure("provider"),
  });
}

/** Cuts the risks to what may be stored, and reads an undefined key as absent, as it would be after a trip through JSON. */
function tidy(answer: unknown): unknown {
  if (!Predicate.isObject(answer)) return answer;
  const { risks } = answer;
  const cut = { ...answer, allRisks: risks, risks: Array.isArray(risks) ? risks.slice(0, limits.risksKeptMax) : risks };
  return Object.fromEntries(Object.entries(cut).filter(([, value]) => value !== undefined));
}
