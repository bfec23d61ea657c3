import { randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import type { Duplex } from "node:stream";
import { hasLabels } from "../../../src/drivers/resource.ts";
import { MockService, type Reply, type Request, refusal } from "./service.ts";
import { openTerminal } from "./terminal.ts";

export interface DaytonaSandbox {
  readonly id: string;
  readonly name: string;
  readonly labels: Record<string, string>;
  readonly createdAt: string;
  readonly toolboxProxyUrl: string;
  autoStopInterval: number;
  /** Only a request to refresh it counts here, though Daytona counts traffic too. */
  activeAt: number;
  autoDeleteInterval: number;
  autoArchiveInterval: number;
  state: string;
  /** A request sets only this. The state follows later. */
  desiredState: string;
  errorReason?: string;
  recoverable?: boolean;
  files: string[];
}

/** There is nothing to wait for in a failed sandbox, or one that is being archived. */
const isPending = ({ state, desiredState }: DaytonaSandbox): boolean =>
  state !== desiredState && state !== "error" && desiredState !== "archived";

/** Daytona, as far as the driver uses it. Its one snapshot is `default`. */
export class MockDaytona extends MockService<DaytonaSandbox> {
  /** How many look-ups see a sandbox in mid-change before it arrives. */
  looksPerChange = 0;
  /** The first tier's quota. Only an archived sandbox has no disk. */
  readonly disksMax = 10;
  creationsToFail = 0;
  readonly #looks = new Map<string, number>();

  /** What Daytona does to sandboxes that have been stopped for this long. */
  idleFor(minutes: number): void {
    for (const sandbox of this.sandboxes.values()) {
      if (sandbox.state !== "stopped" || isPending(sandbox) || minutes < sandbox.autoArchiveInterval) continue;
      Object.assign(sandbox, { state: "archived", desiredState: "archived" });
    }
  }

  protected handle(request: Request): Reply {
    const { line, headers, query } = request;
    this.expire();
    if (headers.authorization !== `Bearer ${this.apiKey}`) return refusal(401, `Invalid ${headers.authorization}`);
    if (line === "POST /sandbox") return this.#create(request);
    if (line === "GET /sandbox") {
      const wanted = JSON.parse(query.get("labels") ?? "{}");
      const { items, next } = this.page(({ labels }) => hasLabels(labels, wanted), query.get("cursor"));
      return { status: 200, body: { items, nextCursor: next ?? null } };
    }
    const [, method, key = "", action = "", value] =
      /^(\w+) \/sandbox\/([^/]+)(\/[\w-]+)?(?:\/(.+))?$/.exec(line) ?? [];
    const sandbox = this.#find(key);
    if (!sandbox) return refusal(404, "Sandbox not found");
    switch (`${method}${action}`) {
      case "GET":
        return this.#look(sandbox);
      case "POST/start":
        return this.#change(sandbox, ["stopped", "archiving", "archived", "paused"], "started");
      case "POST/stop":
        return this.#change(sandbox, ["started", "paused"], sandbox.autoDeleteInterval === 0 ? "destroyed" : "stopped");
      case "DELETE":
        return this.#change(sandbox, [sandbox.state], "destroyed");
      case "POST/recover":
        return this.#recover(sandbox);
      case "POST/last-activity":
        return { status: 201, body: Object.assign(sandbox, { activeAt: Date.now() }) };
      case "POST/autodelete":
        return { status: 200, body: Object.assign(sandbox, { autoDeleteInterval: Number(value) }) };
      case "POST/autoarchive":
        return { status: 200, body: Object.assign(sandbox, { autoArchiveInterval: Number(value) }) };
      default:
        return refusal(501, `The mock has no ${line}`);
    }
  }

  protected override upgrade(incoming: IncomingMessage, socket: Duplex, head: Buffer): void {
    const [, id = ""] = /^\/([^/]+)\/process\/pty\/create-connect\?/.exec(incoming.url ?? "") ?? [];
    const refuse = (status: string) => void socket.on("error", () => {}).end(`HTTP/1.1 ${status}\r\n\r\n`);
    if (incoming.headers.authorization !== `Bearer ${this.apiKey}`) refuse("401 Unauthorized");
    else if (this.sandboxes.get(id)?.state !== "started") refuse("400 Bad Request");
    else openTerminal(this.machine(id), incoming, socket, head);
  }

  protected expire(): void {
    for (const sandbox of this.sandboxes.values()) {
      const { id, state, autoStopInterval, activeAt } = sandbox;
      if (state !== "started" || autoStopInterval === 0 || Date.now() < activeAt + autoStopInterval * 60_000) continue;
      Object.assign(sandbox, { state: "stopped", desiredState: "stopped" });
      this.used(id)?.stop();
    }
  }

  #find(idOrName: unknown): DaytonaSandbox | undefined {
    return [...this.sandboxes.values()].find(({ id, name }) => idOrName === id || idOrName === name);
  }

  #create({ body }: Request): Reply {
    const disks = [...this.sandboxes.values()].filter(({ state }) => state !== "archived" && state !== "error");
    if (disks.length >= this.disksMax) return refusal(400, "Total disk limit exceeded");
    if (this.#find(body.name)) return refusal(409, "A sandbox with this name already exists");
    if ((body.snapshot ?? "default") !== "default") return refusal(400, "Snapshot not found");
    const sandbox = {
      name: randomUUID(),
      labels: {},
      autoStopInterval: 15,
      autoDeleteInterval: -1,
      autoArchiveInterval: 7 * 24 * 60,
      ...body,
      id: randomUUID(),
      createdAt: new Date().toISOString(),
      activeAt: Date.now(),
      toolboxProxyUrl: this.apiUrl,
      state: this.looksPerChange === 0 ? "started" : "creating",
      desiredState: "started",
      files: [],
    };
    this.sandboxes.set(sandbox.id, sandbox);
    if (this.creationsToFail === 0) return { status: 200, body: sandbox };
    this.creationsToFail--;
    sandbox.state = "error";
    return { status: 200, body: { ...sandbox, state: "creating" } };
  }

  #change(sandbox: DaytonaSandbox, from: string[], desiredState: string): Reply {
    if (isPending(sandbox)) return refusal(409, "State change in progress");
    if (!from.includes(sandbox.state)) return refusal(400, "Sandbox is not in a valid state");
    sandbox.desiredState = desiredState;
    return { status: 200, body: sandbox };
  }

  /** After a timeout, Daytona recovers a sandbox from its last backup. */
  #recover(sandbox: DaytonaSandbox): Reply {
    if (!sandbox.recoverable) return refusal(400, "Sandbox cannot be recovered");
    if (/timeout|timed out/i.test(sandbox.errorReason ?? "")) sandbox.files = [];
    Object.assign(sandbox, { state: "stopped", desiredState: "started", errorReason: undefined, recoverable: false });
    return { status: 200, body: sandbox };
  }

  #look(sandbox: DaytonaSandbox): Reply {
    const { id, state, desiredState } = sandbox;
    const isChanging = state !== desiredState && (state !== "error" || desiredState === "destroyed");
    const looks = this.#looks.get(id) ?? 0;
    const arrives = isChanging && looks >= this.looksPerChange;
    this.#looks.set(id, isChanging && !arrives ? looks + 1 : 0);
    if (arrives) Object.assign(sandbox, { state: desiredState, activeAt: Date.now() });
    if (arrives && desiredState === "stopped") this.used(id)?.stop();
    if (sandbox.state !== "destroyed") return { status: 200, body: sandbox };
    this.remove(id);
    return refusal(404, "Sandbox not found");
  }
}
