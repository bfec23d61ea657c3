import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Client } from "../cli/client.ts";
import { type Connection, readConnection } from "../cli/data-dir.ts";
import { failure } from "../cli/failure.ts";
import { logOf } from "../cli/following.ts";
import type { Explanation } from "../kinds/index.ts";
import type { StartRun } from "../kinds/run/inputs.ts";
import { cliLimits } from "../limits.ts";
import type { Kind } from "../machines/core/protocols.ts";
import type { ProcessIdentity } from "../machines/run/runner.ts";
import { type EmbeddedPostgres, startPostgres } from "../postgres/index.ts";
import { endProcesses, findProcesses } from "../process/end.ts";
import { lagMinutes, setClockBehind } from "./clock.ts";

const script = (name: string) => fileURLToPath(new URL(name + extname(import.meta.url), import.meta.url));

/** The command of the example agent. */
export const agent: readonly string[] = [process.execPath, script("./agent")];

/** A temporary directory, a Postgres in it, and a real `moorline serve` that can be killed. */
export class Installation {
  readonly root: string = realpathSync(mkdtempSync(join(tmpdir(), "moorline-demo-")));
  readonly dataDir: string = join(this.root, "data");
  readonly client: Client = new Client({ locate: () => this.connection(), advice: "the demo's own has gone" });
  /** Runners and agents inherit TMPDIR, so it marks every process that the demo causes. */
  readonly #marker = { name: "TMPDIR", value: join(this.root, "tmp") };
  readonly #closed = new AbortController();
  #postgres: Promise<EmbeddedPostgres> | undefined;
  #supervisor: ChildProcess | undefined;

  connection(): Connection {
    this.#closed.signal.throwIfAborted();
    const connection = readConnection(this.dataDir);
    if (connection === null) throw failure("the demo's supervisor is not running");
    return connection;
  }

  /** Starts a supervisor, and gives its pid once it serves. */
  async serve(): Promise<number> {
    const isFirst = this.#postgres === undefined;
    const url = await this.#databaseUrl();
    if (isFirst) await setClockBehind(url, lagMinutes);
    this.#closed.signal.throwIfAborted();
    mkdirSync(this.#marker.value, { recursive: true });
    const { PATH } = process.env;
    const child = spawn(process.execPath, [script("../main"), "serve", "--json", "--port=0", "--data-dir=data"], {
      cwd: this.root,
      env: { PATH, HOME: this.root, TMPDIR: this.#marker.value, MOORLINE_DATABASE_URL: url },
      // Out of Ctrl-C's reach, so that things end in order.
      detached: true,
    });
    this.#supervisor = child;
    let said = "";
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => (said = chunk));
    await Promise.race([once(child.stdout, "data"), once(child, "close")]);
    if (child.pid !== undefined && child.exitCode === null) return child.pid;
    throw failure(`the supervisor did not start: ${said.trim().split("\n").at(-1)}`);
  }

  /** Sends the supervisor SIGKILL, and gives its pid once it is dead. */
  async kill(): Promise<number> {
    const child = this.#supervisor;
    if (child?.pid === undefined || !child.kill("SIGKILL")) throw failure("the supervisor had died by itself");
    await once(child, "exit");
    return child.pid;
  }

  /** Puts the database's clock right, which makes `lagMinutes` pass. */
  async catchUp(): Promise<void> {
    await setClockBehind(await this.#databaseUrl(), 0);
  }

  async start(run: typeof StartRun.Encoded): Promise<string> {
    return (await this.client.post("runs/start", run)).runId;
  }

  logOf(runId: string): Promise<string> {
    return text(logOf(this.client, runId, false));
  }

  /** A file for a run to wait for, and the means to make it. */
  gate(name: string): { readonly path: string; readonly open: () => void } {
    const path = join(this.root, `${name}.gate`);
    return { path, open: () => writeFileSync(path, "") };
  }

  /** The first truthy answer. `what` is named if none comes. */
  async until<A>(what: string, look: () => A | Promise<A>): Promise<NonNullable<A>> {
    for (const deadline = performance.now() + cliLimits.demoStepMs; performance.now() < deadline; ) {
      const found = await look();
      if (found) return found;
      await sleep(50, undefined, this.#closed);
    }
    throw failure(`the demo gave up waiting for ${what}`);
  }

  async when<K extends Kind>(kind: K, id: string, holds: (found: Explanation<K>) => boolean): Promise<Explanation<K>> {
    return this.until(`${kind} ${id} to settle`, async () => {
      const found = await this.client.explain(kind, id);
      return holds(found) ? found : null;
    });
  }

  ended(runId: string): Promise<Explanation<"run">> {
    return this.when("run", runId, ({ status }) => status !== "queued" && status !== "running");
  }

  /** A run once it has ended, and its lease once that has settled. */
  async settled(runId: string): Promise<{ run: Explanation<"run">; lease: Explanation<"lease"> }> {
    const run = await this.ended(runId);
    const [held] = run.leases;
    if (held === undefined) throw failure(`run ${runId} ${run.status} before it began: ${run.detail}`);
    const atRest = ({ wait, keptUntil }: Explanation<"lease">) => wait === null || keptUntil !== null;
    return { run, lease: await this.when("lease", held.id, atRest) };
  }

  /** The live processes that the demo has caused, other than the supervisor. */
  processes(): ProcessIdentity[] {
    return findProcesses({ marker: this.#marker }).filter(({ pid }) => pid !== this.#supervisor?.pid);
  }

  /** Ends every process and removes the directory, wherever the demo had got to. */
  async close(): Promise<void> {
    this.#closed.abort();
    this.#supervisor?.kill("SIGKILL");
    await endProcesses({ marker: this.#marker }, { graceMs: 0 });
    await (await this.#postgres?.catch(() => null))?.stop("immediate");
    rmSync(this.root, { recursive: true, force: true, maxRetries: 3 });
  }

  async #databaseUrl(): Promise<string> {
    return (await (this.#postgres ??= startPostgres({ directory: join(this.root, "postgres") }))).url;
  }
}
