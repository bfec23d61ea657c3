import * as ByteSize from "effect/ByteSize";
import * as Effect from "effect/Effect";
import * as HttpServerRequest from "effect/http/HttpServerRequest";
import * as HttpServerResponse from "effect/http/HttpServerResponse";
import * as HttpApiEndpoint from "effect/http-api/HttpApiEndpoint";
import * as HttpApiSchema from "effect/http-api/HttpApiSchema";
import * as Schema from "effect/Schema";
import type * as Stream from "effect/Stream";
import type { Api } from "../api/service.ts";
import type { Fx } from "../errors.ts";
import { type MoorlineError, refusal } from "../errors.ts";
import { excessInMessage } from "../json.ts";
import { httpLimits } from "../limits.ts";
import { Id } from "../machines/core/text.ts";
import { parse } from "../scalars.ts";
import type { CallerInfo } from "./caller.ts";
import { eventsReply, type Reply } from "./responses.ts";

type Request = HttpServerRequest.HttpServerRequest;
type Codec = Schema.Top & Schema.Codec<unknown, unknown>;

/** A request that has been let in. */
export interface Call {
  readonly api: Api;
  readonly options: { readonly tenant: string | undefined };
  readonly request: Request;
  readonly caller: () => Fx<CallerInfo>;
  /** Returns when the handler closes. */
  readonly closed: Effect.Effect<void>;
}

/** One route: how it is described, and how it is answered. */
export interface Route {
  readonly endpoint: HttpApiEndpoint.Top;
  readonly summary: string;
  readonly input: Schema.Top;
  readonly answer: (call: Call) => Fx<Reply>;
}

interface Shape<Input, Output> {
  readonly summary: string;
  readonly input: Input;
  readonly output: Output;
}

/** The input of a route that takes none. */
export const Nothing = Schema.Record(Schema.String, Schema.Never.annotate({ message: "is not a known field" }));

/** The input of a route that only names a run. */
export const OneRun = Schema.Struct({ runId: Id });

/** `/api/runs/register-lease` is `runsRegisterLease`. */
function nameOf(path: string): string {
  return path.replace(/^\/(api\/)?/, "").replaceAll(/[/.-](\w)/g, (_, letter: string) => letter.toUpperCase());
}

function get(path: `/${string}`, input: Codec, success: Schema.Top): HttpApiEndpoint.Top {
  // The payload of a GET is its query string.
  const payload = input === Nothing ? undefined : (input as never);
  return HttpApiEndpoint.get(nameOf(path), path, { payload, success }) as never;
}

function readQuery<Input extends Codec>(input: Input, { url }: Request): Fx<Input["Type"]> {
  const params = Object.entries(HttpServerRequest.searchParamsFromURL(new URL(url, "http://localhost")));
  // `cursor=` is what a form or a script sends when it has none.
  return parse(Schema.toCodecStringTree(input), Object.fromEntries(params.filter(([, value]) => value !== "")));
}

const orNotJson = <A>(read: () => A): Fx<A> =>
  Effect.try({ try: read, catch: () => refusal("invalid_input", "the body is not valid JSON in UTF-8") });

/** The request's JSON, whatever its content type says. An empty body is an empty object. */
export function readJson(request: Request): Fx<unknown> {
  return request.arrayBuffer.pipe(
    Effect.provideService(HttpServerRequest.MaxBodySize, ByteSize.bytes(httpLimits.bodyBytesMax)),
    Effect.mapError(({ reason }) =>
      reason._tag === "RequestParseError" && reason.reason === "BodyTooLarge"
        ? refusal("limit_exceeded", `the body is over the limit of ${httpLimits.bodyBytesMax} bytes`)
        : refusal("invalid_input", "the body could not be read"),
    ),
    Effect.flatMap((bytes) => orNotJson(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes))),
    Effect.flatMap((json) => {
      const excess = excessInMessage(json);
      return excess === null
        ? orNotJson((): unknown => JSON.parse(json.trim() || "{}"))
        : refusal("limit_exceeded", `the body ${excess}`);
    }),
  );
}

/** A GET whose input is its query string. */
export function query<Input extends Codec, Output extends Schema.Top>(
  path: `/${string}`,
  { summary, input, output }: Shape<Input, Output>,
  run: (input: Input["Type"], call: Call) => Fx<NoInfer<Output["Type"]>>,
): Route {
  return {
    endpoint: get(path, input, output),
    summary,
    input,
    answer: Effect.fnUntraced(function* (call) {
      return HttpServerResponse.jsonUnsafe((yield* run(yield* readQuery(input, call.request), call)) ?? null);
    }),
  };
}

/** A GET that is answered with server-sent events. What fails before there is a stream is a plain error. */
export function events<Input extends Codec, Output extends Schema.Top>(
  path: `/${string}`,
  { summary, input, output }: Shape<Input, Output>,
  open: (input: Input["Type"], call: Call) => Fx<Stream.Stream<NoInfer<Output["Type"]>, MoorlineError>>,
): Route {
  const data = Schema.fromJsonString(output).pipe(HttpApiSchema.asText({ contentType: "text/event-stream" }));
  return {
    endpoint: get(path, input, data),
    summary,
    input,
    answer: Effect.fnUntraced(function* (call) {
      return eventsReply(yield* open(yield* readQuery(input, call.request), call), call.closed);
    }),
  };
}

/** A GET that takes no input and is answered with plain text. */
export function text(
  path: `/${string}`,
  summary: string,
  contentType: string,
  read: (call: Call) => Fx<string>,
): Route {
  return {
    endpoint: get(path, Nothing, Schema.String.pipe(HttpApiSchema.asText({ contentType }))),
    summary,
    input: Nothing,
    answer: (call) => Effect.map(read(call), (body) => HttpServerResponse.text(body, { contentType })),
  };
}

/** A POST whose input is its body. That is passed on as it was written, which is how the library takes it. */
export function command<Input extends Codec, Output extends Schema.Top>(
  path: `/${string}`,
  { summary, input, output }: Shape<Input, Output>,
  run: (input: Input["Encoded"], call: Call) => Fx<NoInfer<Output["Type"]>>,
): Route {
  // JSON has no `undefined`, so null stands for it wherever null means nothing else.
  const written = Schema.toCodecJson(Schema.toEncoded(input));
  return {
    endpoint: HttpApiEndpoint.post(nameOf(path), path, {
      payload: input as never,
      success: output as Schema.Top,
    }) as never,
    summary,
    input,
    answer: Effect.fnUntraced(function* (call) {
      const body = yield* parse(written, yield* readJson(call.request));
      return HttpServerResponse.jsonUnsafe((yield* run(body, call)) ?? {});
    }),
  };
}
