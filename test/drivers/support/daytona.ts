import { randomUUID } from "node:crypto";
import { hasLabels } from "../../../src/drivers/resource.ts";
import { MockService, type Reply, type Request, refusal } from "./service.ts";

export interface DaytonaSandbox {
  readonly id: string;
  readonly name: string;
  readonly labels: Record<string, string>;
  readonly createdAt: string;
  readonly toolboxProxyUrl: string;
  readonly autoStopInterval: number;
  autoDeleteInterval: number;
  state: string;
}

const arrivals: Record<string, string> = {
  creating: "started",
  starting: "started",
  stopping: "stopped",
  destroying: "destroyed",
};

/** Daytona's control API, as far as the driver uses it. Its one snapshot is `default`. */
export class MockDaytona extends MockService<DaytonaSandbox> {
  /** How many look-ups see a sandbox in mid-change before it arrives. */
  looksPerChange = 0;
  readonly #looks = new Map<string, number>();

  protected handle(request: Request): Reply {
    const { line, headers, query } = request;
    if (headers.authorization !== `Bearer ${this.apiKey}`) return refusal(401, `Invalid ${headers.authorization}`);
    if (line === "POST /sandbox") return this.#create(request);
    if (line === "GET /sandbox") {
      const wanted = JSON.parse(query.get("labels") ?? "{}");
      const { items, next } = this.page(({ labels }) => hasLabels(labels, wanted), query.get("cursor"));
      return { status: 200, body: { items, nextCursor: next ?? null } };
    }
    const [, method, key = "", action = "", value] = /^(\w+) \/sandbox\/([^/]+)(\/\w+)?(?:\/(.+))?$/.exec(line) ?? [];
    const sandbox = this.#find(key);
    if (!sandbox) return refusal(404, "Sandbox not found");
    switch (`${method}${action}`) {
      case "GET":
        return this.#look(sandbox);
      case "POST/start":
        return this.#change(sandbox, ["stopped", "archived", "paused"], "starting");
      case "POST/stop":
        return this.#change(sandbox, ["started"], sandbox.autoDeleteInterval === 0 ? "destroying" : "stopping");
      case "DELETE":
        return this.#change(sandbox, ["started", "stopped", "archived", "paused", "error"], "destroying");
      case "POST/autodelete":
        sandbox.autoDeleteInterval = Number(value);
        return { status: 200, body: sandbox };
      default:
        return refusal(501, `The mock has no ${line}`);
    }
  }

  #find(idOrName: unknown): DaytonaSandbox | undefined {
    return [...this.sandboxes.values()].find(({ id, name }) => idOrName === id || idOrName === name);
  }

  #create({ body }: Request): Reply {
    if (this.#find(body.name)) return refusal(409, "A sandbox with this name already exists");
    if ((body.snapshot ?? "default") !== "default") return refusal(400, "Snapshot not found");
    const sandbox = {
      name: randomUUID(),
      labels: {},
      autoStopInterval: 15,
      autoDeleteInterval: -1,
      ...body,
      id: randomUUID(),
      createdAt: new Date().toISOString(),
      toolboxProxyUrl: this.apiUrl,
      state: this.looksPerChange === 0 ? "started" : "creating",
    };
    this.sandboxes.set(sandbox.id, sandbox);
    return { status: 200, body: sandbox };
  }

  #change(sandbox: DaytonaSandbox, from: string[], to: string): Reply {
    if (sandbox.state in arrivals) return refusal(409, "State change in progress");
    if (!from.includes(sandbox.state)) return refusal(400, "Sandbox is not in a valid state");
    sandbox.state = to === "starting" && this.looksPerChange === 0 ? "started" : to;
    return { status: 200, body: sandbox };
  }

  #look(sandbox: DaytonaSandbox): Reply {
    const arrival = arrivals[sandbox.state];
    const looks = this.#looks.get(sandbox.id) ?? 0;
    const arrives = arrival !== undefined && looks >= this.looksPerChange;
    this.#looks.set(sandbox.id, arrival && !arrives ? looks + 1 : 0);
    if (arrives) sandbox.state = arrival;
    if (sandbox.state !== "destroyed") return { status: 200, body: sandbox };
    this.sandboxes.delete(sandbox.id);
    return refusal(404, "Sandbox not found");
  }
}
