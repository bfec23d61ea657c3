import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { hasLabels } from "../../../src/drivers/resource.ts";
import { Envd } from "./envd.ts";
import { MockService, type Reply, type Request, refusal } from "./service.ts";

export interface E2bSandbox {
  readonly id: string;
  readonly metadata: Record<string, string>;
  readonly autoPause: boolean;
  readonly idempotencyKey: unknown;
  autoPauseMemory: boolean;
  startedAt: number;
  endAt: number;
  state: "running" | "pausing" | "paused";
  files: string[];
  processes: string[];
  /** The files at the last pause that succeeded. */
  saved?: string[];
}

const present = ({ id, metadata, startedAt, endAt, state }: E2bSandbox) => ({
  sandboxID: id,
  templateID: "base",
  envdVersion: "0.5.7",
  envdAccessToken: `token-${id}`,
  metadata,
  startedAt: new Date(startedAt),
  endAt: new Date(endAt),
  // E2B shows a pause as done from the moment that it begins.
  state: state === "running" ? "running" : "paused",
});

/** E2B, as far as the driver uses it. Its one template is `base`. */
export class MockE2b extends MockService<E2bSandbox> {
  /** Off, a repeated create makes a twin. */
  honoursIdempotencyKeys = true;
  /** How long the plan lets a sandbox run without a pause. */
  lifeMsMax = 3_600_000;
  readonly envd = new Envd();
  #onPause: ((finish: () => void) => void) | null = null;
  readonly #pauses = new Map<string, Promise<Reply>>();

  /** Makes the next pause slow. Resolves once that has begun, to the function that lets it finish. */
  holdPause(): Promise<() => void> {
    return new Promise((resolve) => {
      this.#onPause = resolve;
    });
  }

  protected async handle(request: Request): Promise<Reply> {
    const { line, headers, body } = request;
    if (headers["x-api-key"] !== this.apiKey) return refusal(401, `Invalid key ${String(headers["x-api-key"])}`);
    if (Number(body.timeout) * 1000 > this.lifeMsMax) return refusal(400, "The timeout is over the plan's limit");
    this.expire();
    if (line === "POST /v2/sandboxes") return this.#create(request);
    if (line === "GET /v2/sandboxes") return this.#list(request);
    const [, method, id = "", action = ""] = /^(\w+) (?:\/v2)?\/sandboxes\/([^/]+)(\/\w+)?$/.exec(line) ?? [];
    if (method !== "GET") await this.#pauses.get(id);
    const sandbox = this.sandboxes.get(id);
    if (!sandbox) return refusal(404, "Sandbox not found");
    switch (`${method}${action}`) {
      case "GET":
        return { status: 200, body: present(sandbox) };
      case "DELETE":
        this.remove(id);
        return { status: 204 };
      case "POST/pause": {
        if (sandbox.state === "paused") return refusal(409, "Already paused");
        const pause = this.#pause(sandbox, request);
        this.#pauses.set(id, pause);
        return pause;
      }
      case "POST/connect":
        return this.#connect(sandbox, request);
      case "POST/timeout":
        if (sandbox.state !== "running") return refusal(404, "Sandbox not found");
        sandbox.endAt = this.#granted(sandbox, request);
        return { status: 204 };
      default:
        return refusal(501, `The mock has no ${line}`);
    }
  }

  protected override serveStream(incoming: IncomingMessage, outgoing: ServerResponse): boolean {
    const { "e2b-sandbox-id": id, "x-access-token": token } = incoming.headers;
    if (typeof id !== "string") return false;
    if (this.sandboxes.get(id)?.state !== "running") outgoing.writeHead(502).end();
    else if (token !== `token-${id}` && incoming.url !== "/health") outgoing.writeHead(401).end();
    else this.envd.serve(this.machine(id), incoming, outgoing).catch(() => outgoing.destroy());
    return true;
  }

  /** Real processes that a pause keeps are cut off, but not frozen. */
  #save(sandbox: E2bSandbox, memory: boolean): void {
    Object.assign(sandbox, { state: "paused", saved: [...sandbox.files], processes: memory ? sandbox.processes : [] });
    this.used(sandbox.id)?.[memory ? "cutStreams" : "stop"]();
  }

  #granted({ startedAt }: E2bSandbox, { body }: Request): number {
    return Math.min(Date.now() + Number(body.timeout) * 1000, startedAt + this.lifeMsMax);
  }

  protected expire(): void {
    for (const sandbox of this.sandboxes.values()) {
      if (sandbox.state !== "running" || Date.now() < sandbox.endAt) continue;
      if (sandbox.autoPause) this.#save(sandbox, sandbox.autoPauseMemory);
      else this.remove(sandbox.id);
    }
  }

  /** If the client hangs up first, all that is left of the sandbox is what an earlier pause saved. */
  async #pause(sandbox: E2bSandbox, { body, closed }: Request): Promise<Reply> {
    const begin = this.#onPause ?? ((finish) => finish());
    this.#onPause = null;
    sandbox.state = "pausing";
    if (await Promise.race([new Promise<void>(begin), closed.then(() => "hung up")])) {
      Object.assign(sandbox, { state: "paused", files: sandbox.saved ?? [], processes: [] });
      this.used(sandbox.id)?.stop();
      if (!sandbox.saved) this.remove(sandbox.id);
      return refusal(500, "The pause failed");
    }
    this.#save(sandbox, body.memory !== false);
    return { status: 204 };
  }

  #connect(sandbox: E2bSandbox, request: Request): Reply {
    const now = Date.now();
    if (sandbox.state === "paused") Object.assign(sandbox, { state: "running", startedAt: now, endAt: now });
    sandbox.endAt = Math.max(sandbox.endAt, this.#granted(sandbox, request));
    return { status: 200, body: present(sandbox) };
  }

  #create({ body, headers }: Request): Reply {
    if (body.templateID !== "base") return refusal(404, "Template not found");
    const idempotencyKey = (this.honoursIdempotencyKeys && headers["idempotency-key"]) || randomUUID();
    const sandbox = [...this.sandboxes.values()].find((earlier) => earlier.idempotencyKey === idempotencyKey) ?? {
      id: randomUUID(),
      metadata: (body.metadata ?? {}) as Record<string, string>,
      startedAt: Date.now(),
      endAt: Date.now() + Number(body.timeout ?? 300) * 1000,
      autoPause: body.autoPause === true,
      autoPauseMemory: body.autoPauseMemory !== false,
      idempotencyKey,
      state: "running",
      files: [],
      processes: [],
    };
    this.sandboxes.set(sandbox.id, sandbox);
    return { status: 201, body: present(sandbox) };
  }

  #list({ query }: Request): Reply {
    const pairs = [...new URLSearchParams(query.get("metadata") ?? "")].map((pair) => pair.map(decodeURIComponent));
    const states = (query.get("state") ?? "running").split(",");
    const { items, next } = this.page(
      (sandbox) => states.includes(present(sandbox).state) && hasLabels(sandbox.metadata, Object.fromEntries(pairs)),
      query.get("nextToken"),
    );
    return { status: 200, body: items.map(present), headers: next ? { "x-next-token": next } : {} };
  }
}
