import * as Effect from "effect/Effect";
import type { Attempt } from "../../actors/hosted.ts";
import type { MoorlineError } from "../../errors.ts";
import { excessInMessage } from "../../json.ts";
import { readTokenKey } from "../../sql/settings.ts";
import { signRunToken } from "../../tools/token.ts";
import type { Toolbox } from "../core/toolbox.ts";
import type { Place } from "./place.ts";
import { makeTools } from "./tools.ts";

/** Answers a request from a sandbox as this run, whatever it claims. */
const answer = Effect.fnUntraced(function* (tools: Toolbox, { tenant, id: runId }: Attempt, request: Request) {
  const json = yield* Effect.promise(() => request.text());
  const body =
    excessInMessage(json) === null ? yield* Effect.option(Effect.try((): unknown => JSON.parse(json))) : null;
  if (body?._tag !== "Some") return new Response(null, { status: 400 });
  const { answerMcp } = yield* Effect.promise(() => import("../../tools/mcp.ts"));
  return yield* answerMcp(makeTools(tools), { tenant, runId }, request, body.value);
});

/** Where a runner reaches its run's tools: this node's endpoint, or from a sandbox, the connection that we have to it. */
export const toolsAt: (
  tools: Toolbox,
  place: Place,
  attempt: Attempt,
) => Effect.Effect<{ url: string; token: string } | null, MoorlineError> = Effect.fnUntraced(function* (
  tools,
  { sandbox },
  attempt,
) {
  if (sandbox === null) {
    const url = tools.config.toolsUrl();
    return url === undefined
      ? null
      : { url, token: signRunToken(yield* tools.database.run(readTokenKey, null), attempt.tenant, attempt.id) };
  }
  const run = Effect.runPromiseWith(yield* Effect.context<never>());
  const { url, token } = yield* Effect.promise(() =>
    sandbox.serveTools((request) => run(answer(tools, attempt, request))),
  );
  return { url, token };
});
