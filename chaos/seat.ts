import { appendFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Ledger } from "./ledger.ts";
import { type NodeProcess, type NodeSetup, spawnNode } from "./node.ts";
import type { Proxy } from "./proxy.ts";

/** One node's place. Its process is started again whenever it ends, as a service manager would. */
export class Seat {
  readonly proxy: Proxy;
  /** The clock of its next process. */
  skewMs = 0;
  process!: NodeProcess;
  /** A fault is under way here. */
  taken = false;
  readonly #name: string;
  readonly #directory: string;
  readonly #running: Promise<void>;
  #setup: NodeSetup;
  #machines = 1;
  #closed = false;

  constructor(name: string, directory: string, setup: NodeSetup, proxy: Proxy, ledger: Ledger) {
    this.#name = name;
    this.#directory = directory;
    this.#setup = setup;
    this.proxy = proxy;
    this.#running = this.#keepRunning(ledger);
  }

  async #keepRunning(ledger: Ledger): Promise<void> {
    while (!this.#closed) {
      const options = { ...this.#setup.options, databaseUrl: this.proxy.url, ...this.#machine };
      this.process = spawnNode({ ...this.#setup, options, skewMs: this.skewMs });
      const [wasReady, code] = await Promise.all([this.process.ready, this.process.exited]);
      appendFileSync(join(this.#directory, `node-${this.#name}.log`), this.process.output());
      if (wasReady && code)
        ledger.accuse("crashed", `a node exited with ${code}: ${this.process.output().slice(-500)}`);
    }
  }

  get #machine(): { host: string; dataDir: string } {
    const host = `${this.#name}-${this.#machines}`;
    return { host, dataDir: join(this.#directory, "data", host) };
  }

  async up(): Promise<void> {
    while (!this.#closed && !(await this.process.ready)) await sleep(50);
  }

  async end(signal: "SIGKILL" | "SIGTERM"): Promise<void> {
    const { process } = this;
    process.signal(signal);
    await process.exited;
    await sleep(0);
    await this.up();
  }

  /** Throws the machine away, with its disk. The next has another name. */
  async replace(): Promise<void> {
    const { dataDir } = this.#machine;
    this.#machines++;
    await this.end("SIGKILL");
    await rm(dataDir, { recursive: true, force: true, maxRetries: 5 });
  }

  upgrade(setup: NodeSetup): Promise<void> {
    this.#setup = setup;
    return this.end("SIGTERM");
  }

  async close(): Promise<void> {
    this.#closed = true;
    await this.process.kill();
    await this.#running;
  }
}
