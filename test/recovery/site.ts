import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { inject } from "vitest";
import { createTestKit, type TestKit } from "../../src/testing/index.ts";
import { compileCache } from "../support/compile-cache.ts";
import { query } from "../support/query.ts";
import type { Arrival, NodeSettings } from "./node.ts";

/** The value of the variable `API_KEY` in every node's environment. */
export const secret = "a-value-for-the-agent-alone";

/** A database, a data directory, a client, and one node at a time in a process of its own. */
export class Site {
  readonly kit: TestKit;
  readonly #settings: NodeSettings;
  readonly #traps = new Map<string, (release: () => void) => void>();
  #node: ChildProcess | null = null;

  static async open(settings: Partial<NodeSettings> = {}): Promise<Site> {
    // Claims never lapse by themselves here, however slow the machine. A dead node's are taken at once.
    const kit = await createTestKit({ databaseUrl: inject("postgresUrl"), supervise: false, claimTtl: "1 minute" });
    const { drivers: _drivers, providers: _providers, ...shared } = kit.options;
    return new Site(kit, { ...shared, supervise: true, ...settings });
  }

  private constructor(kit: TestKit, settings: NodeSettings) {
    this.kit = kit;
    this.#settings = settings;
  }

  async startNode(): Promise<void> {
    const node = fork(join(import.meta.dirname, "node.ts"), [JSON.stringify(this.#settings)], {
      execArgv: [],
      env: { ...process.env, ...compileCache, API_KEY: secret },
    });
    this.#node = node;
    await new Promise<void>((resolve, reject) => {
      node.on("exit", (code) => reject(new Error(`The node exited with ${code}.`)));
      node.on("message", (message: Arrival | "ready") => (message === "ready" ? resolve() : this.#meet(node, message)));
    });
  }

  async stopNode(signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    const node = this.#node;
    this.#node = null;
    if (node?.kill(signal)) await once(node, "exit");
  }

  /** Holds a node the next time that it reaches `point` for `agent`. Resolves then, with a way to let it go on. */
  trap(agent: string, point: string): Promise<() => void> {
    return new Promise((resolve) => this.#traps.set(`${agent} ${point}`, resolve));
  }

  /** Runs SQL in which `$s` stands for the site's schema. */
  sql<Row extends object>(statement: string): Promise<Row[]> {
    return query<Row>(this.kit.options.databaseUrl, statement.replaceAll("$s", this.kit.options.schema));
  }

  /** Overwrites a dotted path in a stored snapshot. */
  async alter(kind: string, id: string, path: string, value: unknown): Promise<void> {
    const changed = await this.sql(`update $s.entities
      set snapshot = jsonb_set(snapshot::jsonb, '{${path.replaceAll(".", ",")}}', '${JSON.stringify(value)}')::json
      where kind = '${kind}' and id = '${id}' returning id`);
    if (changed.length !== 1) throw new Error(`There is no ${kind} ${id}.`);
  }

  async close(): Promise<void> {
    await this.stopNode();
    await this.kit.close();
  }

  #meet(node: ChildProcess, { id, agent, point }: Arrival): void {
    // The node may be dead by now.
    const release = () => void node.send(id, () => {});
    const trap = this.#traps.get(`${agent} ${point}`);
    this.#traps.delete(`${agent} ${point}`);
    if (trap) trap(release);
    else release();
  }
}
