import {
  type CallToolResult,
  createMcpHandler,
  isLegacyRequest,
  McpServer,
  type Tool,
  WebStandardStreamableHTTPServerTransport,
} from "@modelcontextprotocol/server";
import * as Effect from "effect/Effect";
import { isObject } from "effect/Predicate";
import type { Fx } from "../errors.ts";
import { logAndHide } from "../hidden.ts";
import { version } from "../http/version.ts";
import type { Tools } from "../kinds/run/tools.ts";
import { offerOf } from "./offer.ts";

/** A run whose token has been checked. */
interface Bearer {
  readonly tenant: string;
  readonly runId: string;
}

/** A refusal is a result, not a protocol error, so that the model reads it and can correct its call. */
const toResult = (call: Fx<Readonly<Record<string, unknown>>>): Effect.Effect<CallToolResult> =>
  Effect.match(Effect.catchDefect(call, logAndHide), {
    onSuccess: (answer) => ({ content: [{ type: "text", text: JSON.stringify(answer) }], structuredContent: answer }),
    onFailure: ({ code, message }) => ({ content: [{ type: "text", text: `${code}: ${message}` }], isError: true }),
  });

/** Answers one MCP request with a server made for it. With no session, any node can answer the next. */
export const answerMcp: (tools: Tools, bearer: Bearer, request: Request, body: unknown) => Effect.Effect<Response> =
  Effect.fnUntraced(function* (tools, { tenant, runId }, request, parsedBody) {
    const run = Effect.runPromiseWith(yield* Effect.context());
    const offer = () => run(Effect.map(tools.list(runId, { tenant }), offerOf));
    const isGreeting =
      isObject(parsedBody) && (parsedBody.method === "initialize" || parsedBody.method === "server/discover");
    const makeServer = async () => {
      const options = isGreeting ? { instructions: (await offer()).instructions } : {};
      const { server } = new McpServer({ name: "moorline", version }, options);
      server.registerCapabilities({ tools: {} });
      server.setRequestHandler("tools/list", async () => ({ tools: [...(await offer()).tools] as Tool[] }));
      server.setRequestHandler("tools/call", ({ params }) =>
        run(toResult(tools.call({ runId, name: params.name, arguments: params.arguments }, { tenant }))),
      );
      return server;
    };

    return yield* Effect.promise(async () => {
      if (!(await isLegacyRequest(request, parsedBody)))
        return createMcpHandler(makeServer).fetch(request, { parsedBody });
      // The SDK would answer the revisions of 2025 with an event stream. A shell script reads JSON more easily.
      const transport = new WebStandardStreamableHTTPServerTransport({ enableJsonResponse: true });
      await (await makeServer()).connect(transport);
      return transport.handleRequest(request, { parsedBody });
    });
  });
