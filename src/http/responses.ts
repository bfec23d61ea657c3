import * as Effect from "effect/Effect";
import * as HttpServerResponse from "effect/http/HttpServerResponse";
import * as Stream from "effect/Stream";
import { type ErrorCode, type MoorlineError, refusal } from "../errors.ts";
import { httpLimits } from "../limits.ts";

export type Reply = HttpServerResponse.HttpServerResponse;

const statuses: Record<ErrorCode, number> = {
  invalid_input: 400,
  forbidden: 403,
  not_found: 404,
  not_accepted: 409,
  conflict: 409,
  idempotency_conflict: 409,
  task_busy: 409,
  busy: 409,
  in_use: 409,
  not_reopenable: 409,
  transaction_conflict: 409,
  limit_exceeded: 413,
  unsupported: 422,
  invalid_options: 500,
  unreadable: 500,
  schema_mismatch: 500,
  database_error: 500,
  outcome_unknown: 500,
  unavailable: 503,
  database_unavailable: 503,
};

/** An error as callers see it. Its cause stays behind, since that may name the database. */
type Shown = Pick<MoorlineError, "code" | "message" | "retryable">;

function errorBody({ code, message, retryable }: Shown): object {
  return { error: { code, message, retryable } };
}

export function errorReply(error: Shown, status: number = statuses[error.code]): Reply {
  const headers = status === 401 ? { "www-authenticate": "Bearer" } : {};
  return HttpServerResponse.jsonUnsafe(errorBody(error), { status, headers });
}

export const noRoute: MoorlineError = refusal("not_found", "there is no such route; /openapi.json lists them");

export function wrongMethod(allow: string): Reply {
  return HttpServerResponse.setHeader(errorReply(refusal("invalid_input", `use ${allow}`), 405), "allow", allow);
}

/** Server-sent events, one JSON value each. A failure after the first byte is a last event, named `error`. */
export function eventsReply(values: Stream.Stream<unknown, MoorlineError>, closed: Effect.Effect<void>): Reply {
  const events = values.pipe(
    Stream.map((value) => `data: ${JSON.stringify(value)}\n\n`),
    Stream.catch((error) => Stream.succeed(`event: error\ndata: ${JSON.stringify(errorBody(error))}\n\n`)),
    // A comment, first to send the headers on their way and then to keep proxies from hanging up.
    Stream.merge(Stream.as(Stream.tick(httpLimits.keepAliveMs), ":\n\n"), { haltStrategy: "left" }),
    Stream.interruptWhen(closed),
    Stream.encodeText,
  );
  return HttpServerResponse.stream(events, {
    contentType: "text/event-stream",
    headers: { "x-accel-buffering": "no" },
  });
}

const safeHeaders = {
  "cache-control": "no-store",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
  "x-frame-options": "DENY",
};

/** Keeps a reply from being cached, framed, sniffed or run, except as its own headers allow. */
export function withSafeHeaders(reply: Reply): Reply {
  return HttpServerResponse.setHeaders(reply, { ...safeHeaders, ...reply.headers });
}
