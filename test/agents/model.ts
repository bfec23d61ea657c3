import type { ServerResponse } from "node:http";
import { type ChatCompletionRequest, type FixtureResponse, LLMock } from "@copilotkit/aimock";
import type { Call } from "./agents.ts";

/** What the model does: says this, calls this, or fails with this status. */
export type Reply = string | Call | 401 | 429 | 500;

/** The only key that the model accepts. */
export const madeUpKey = "made-up-key";

/** What the model charges for each reply. */
export const tokens = { input: 100, output: 10 };

const usage = { input_tokens: tokens.input, output_tokens: tokens.output };

const errors = {
  401: { type: "authentication_error", code: "invalid_api_key", message: "Invalid API key" },
  429: { type: "rate_limit_error", code: "rate_limit_exceeded", message: "Rate limit exceeded" },
  500: { type: "api_error", code: "server_error", message: "Internal server error" },
};

/** OpenAI's Responses API names an MCP tool's server in a field of its own, which aimock does not write. */
async function addNamespaces(_request: unknown, response: ServerResponse): Promise<boolean> {
  const write = response.write.bind(response);
  response.write = (event: string) => write(event.replace(/"name":"(mcp__[a-z]+)__/g, '"namespace":"$1","name":"'));
  return false;
}

/** A model that speaks each vendor's API on loopback. */
export class Model {
  readonly server = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 8, auth: { apiKeys: [madeUpKey] } });
  /** The requests that the current script has answered. */
  requests: ChatCompletionRequest[] = [];
  #cue = "";
  #replies: readonly Reply[] = [];

  start(): Promise<string> {
    this.server.mount("/v1/responses", { handleRequest: addNamespaces });
    return this.server.on({ predicate: () => true }, (request) => this.#answer(request)).start();
  }

  /** Answers a prompt that holds the cue with the first reply, and each tool's result with the next. */
  script(cue: string, ...replies: Reply[]): void {
    this.#cue = cue;
    this.#replies = replies;
    this.requests = [];
  }

  #answer(request: ChatCompletionRequest): FixtureResponse {
    const { messages, tools } = request;
    const cued = messages.findLastIndex(
      ({ role, content }) => role === "user" && JSON.stringify(content).includes(this.#cue),
    );
    // Agents also ask for such things as a title.
    if (cued < 0 || !tools?.length) return { content: "Not in the script" };
    this.requests.push(request);
    const results = messages.slice(cued).filter(({ role }) => role === "tool");
    const reply = this.#replies[results.length] ?? "The script is over";
    if (typeof reply === "number") return { status: reply, error: errors[reply], retryAfter: 0 };
    if (typeof reply === "string") return { content: reply, usage };
    return { toolCalls: [{ name: reply.name, arguments: JSON.stringify(reply.input) }], usage };
  }
}
