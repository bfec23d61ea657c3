import { randomUUID } from "node:crypto";
import { hasLabels } from "../../../src/drivers/resource.ts";
import { MockService, type Reply, type Request, refusal } from "./service.ts";

export interface E2bSandbox {
  readonly id: string;
  readonly metadata: Record<string, string>;
  readonly startedAt: string;
  readonly autoPause: boolean;
  readonly idempotencyKey: unknown;
  state: "running" | "paused";
}

const present = ({ id, metadata, startedAt, state }: E2bSandbox) => ({
  sandboxID: id,
  templateID: "base",
  envdVersion: "0.5.7",
  endAt: startedAt,
  metadata,
  startedAt,
  state,
});

/** E2B's control API, as far as the driver uses it. Its one template is `base`. */
export class MockE2b extends MockService<E2bSandbox> {
  /** Off, a repeated create makes a twin. */
  honoursIdempotencyKeys = true;

  /** What E2B does to running sandboxes when their time is up. */
  passTimeout(): void {
    for (const sandbox of this.sandboxes.values()) {
      if (sandbox.autoPause) sandbox.state = "paused";
      else if (sandbox.state === "running") this.sandboxes.delete(sandbox.id);
    }
  }

  protected handle(request: Request): Reply {
    const { line, headers } = request;
    if (headers["x-api-key"] !== this.apiKey) return refusal(401, `Invalid key ${String(headers["x-api-key"])}`);
    if (line === "POST /v2/sandboxes") return this.#create(request);
    if (line === "GET /v2/sandboxes") return this.#list(request);
    const [, method, id = "", action = ""] = /^(\w+) (?:\/v2)?\/sandboxes\/([^/]+)(\/\w+)?$/.exec(line) ?? [];
    const sandbox = this.sandboxes.get(id);
    if (!sandbox) return refusal(404, "Sandbox not found");
    switch (`${method}${action}`) {
      case "GET":
        return { status: 200, body: present(sandbox) };
      case "DELETE":
        this.sandboxes.delete(id);
        return { status: 204 };
      case "POST/pause":
        if (sandbox.state === "paused") return refusal(409, "Already paused");
        sandbox.state = "paused";
        return { status: 204 };
      case "POST/connect":
        sandbox.state = "running";
        return { status: 200, body: present(sandbox) };
      default:
        return refusal(501, `The mock has no ${line}`);
    }
  }

  #create({ body, headers }: Request): Reply {
    if (body.templateID !== "base") return refusal(404, "Template not found");
    const idempotencyKey = (this.honoursIdempotencyKeys && headers["idempotency-key"]) || randomUUID();
    const sandbox = [...this.sandboxes.values()].find((earlier) => earlier.idempotencyKey === idempotencyKey) ?? {
      id: randomUUID(),
      metadata: (body.metadata ?? {}) as Record<string, string>,
      startedAt: new Date().toISOString(),
      autoPause: body.autoPause === true,
      idempotencyKey,
      state: "running",
    };
    this.sandboxes.set(sandbox.id, sandbox);
    return { status: 201, body: present(sandbox) };
  }

  #list({ query }: Request): Reply {
    const pairs = [...new URLSearchParams(query.get("metadata") ?? "")].map((pair) => pair.map(decodeURIComponent));
    const states = (query.get("state") ?? "running").split(",");
    const { items, next } = this.page(
      ({ metadata, state }) => states.includes(state) && hasLabels(metadata, Object.fromEntries(pairs)),
      query.get("nextToken"),
    );
    return { status: 200, body: items.map(present), headers: next ? { "x-next-token": next } : {} };
  }
}
