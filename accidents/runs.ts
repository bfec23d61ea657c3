import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { sourceFor } from "../src/cli/source.ts";
import type { Explanation } from "../src/kinds/index.ts";
import { findProcesses } from "../src/process/end.ts";
import type { Ledger, WorkKind } from "./ledger.ts";
import type { Machine } from "./machine.ts";
import { patienceMs, Violation, within } from "./shell.ts";

const agent = fileURLToPath(new URL("agent.sh", import.meta.url));

/** Where an agent waits: before each of its spells of work, and before it exits. */
const gates = ["1", "2", "end"] as const;
type Gate = (typeof gates)[number];

/** One run of `agent.sh`, which is led from gate to gate. A task's name says whether it has a checkout. */
export class Run {
  readonly name: string;
  readonly task: string;
  id = "";
  readonly #machine: Machine;
  readonly #ledger: Ledger;
  readonly #desk: string;

  constructor(machine: Machine, ledger: Ledger, name: string, task: string) {
    [this.#machine, this.#ledger, this.name, this.task] = [machine, ledger, name, task];
    this.#desk = join(machine.setup.directory, "desks", name);
    mkdirSync(this.#desk, { recursive: true });
    ledger.follow({ run: name, task, report: join(this.#desk, "wrote") });
  }

  /** Starts it as `moorline run` would, but keeps its sandbox for ever. */
  async start(work: readonly WorkKind[]): Promise<void> {
    const { client, source: repository } = this.#machine;
    let sourceId: string | undefined;
    if (this.task.startsWith("checkout")) {
      const source = await sourceFor({ client, isLocal: true }, { repository }, await client.find("task", this.task));
      await client.post("sources/define", { ...source, cooldown: 0 });
      sourceId = source.sourceId;
    }
    const { runId } = await client.post("runs/start", {
      taskId: this.task,
      sourceId,
      command: ["sh", agent, this.#desk, this.name, ...work],
      env: { ACCIDENTS_DESK: this.#desk },
      leases: [{ driver: "local", policy: "reuse_by_workspace", keepStopped: "forever" }],
    });
    this.id = runId;
  }

  explain(): Promise<Explanation<"run">> {
    return this.#machine.client.explain("run", this.id);
  }

  /** Opens the gates before this one, or all of them. */
  open(before?: Gate): void {
    for (const gate of gates.slice(0, before && gates.indexOf(before)))
      writeFileSync(join(this.#desk, `go-${gate}`), "");
  }

  isAt(gate: Gate): boolean {
    return existsSync(join(this.#desk, `at-${gate}`));
  }

  /** Leads it to a gate on a machine where nothing is wrong. */
  async reach(gate: Gate): Promise<void> {
    this.open(gate);
    const isOver = async () => !["queued", "running"].includes((await this.explain()).status);
    await within(patienceMs, async () => this.isAt(gate) || isOver());
    if (!this.isAt(gate)) throw await this.failure();
  }

  async failure(): Promise<Violation> {
    const { status, state, detail, wait } = await this.explain();
    return new Violation(
      "failed",
      `${this.name} is ${status} (${state}) with nothing wrong: ${wait?.reason ?? detail}`,
    );
  }

  checkSeen(): void {
    this.#ledger.checkSeen(this.task, this.name, readFileSync(join(this.#desk, "seen"), "utf8"));
  }

  get isAlive(): boolean {
    return findProcesses({ marker: { name: "ACCIDENTS_DESK", value: this.#desk } }).length > 0;
  }
}
