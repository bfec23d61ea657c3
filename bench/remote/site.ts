import { fork } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { build } from "esbuild";
import pg from "pg";
import { createMoorline, type Moorline } from "../../src/index.ts";
import { type EmbeddedPostgres, startPostgres } from "../../src/postgres/index.ts";
import { endProcesses } from "../../src/process/end.ts";
import { statementsDuring } from "../usage.ts";
import type { NodeSettings, Usage } from "./node.ts";

/** Samples, by their titles. */
export type Figures = Record<string, readonly number[]>;

export interface Node {
  usage(): Promise<Usage>;
  kill(): Promise<unknown>;
}

/** A database, a client of it, and the nodes that a measure starts on it. */
export interface Fleet {
  readonly client: Moorline;
  readonly pool: pg.Pool;
  readonly startNode: () => Promise<Node>;
  readonly statementsDuring: (work: () => Promise<unknown>) => Promise<string[]>;
}

export async function until<A>(what: string, look: () => Promise<A>, everyMs = 20): Promise<NonNullable<A>> {
  for (const deadline = performance.now() + 120_000; performance.now() < deadline; await sleep(everyMs)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** Compiles the node against `dist`. From source, the stripping of types would count in its memory. */
async function compileNode(outfile: string): Promise<void> {
  const built = (path: string) => join(import.meta.dirname, path.replace(/^.*?\/src\/(.*)\.ts$/, "../../dist/$1.js"));
  await build({
    entryPoints: [join(import.meta.dirname, "node.ts")],
    outfile,
    bundle: true,
    platform: "node",
    format: "esm",
    plugins: [
      {
        name: "dist",
        setup: (on) =>
          on.onResolve({ filter: /^\.[./]*\/src\// }, ({ path }) => ({ path: built(path), external: true })),
      },
    ],
  });
}

/** One private Postgres, and a directory for sandboxes and nodes. */
export class Site {
  readonly root: string;
  readonly #postgres: EmbeddedPostgres;
  readonly #undo: (() => Promise<unknown>)[] = [];
  #made = 0;

  static async open(): Promise<Site> {
    const root = realpathSync(mkdtempSync(join(tmpdir(), "moorline-bench-")));
    mkdirSync(join(root, "tmp"));
    await compileNode(join(root, "node.mjs"));
    return new Site(
      root,
      await startPostgres({ directory: join(root, "postgres"), settings: { log_line_prefix: "%d " } }),
    );
  }

  private constructor(root: string, postgres: EmbeddedPostgres) {
    [this.root, this.#postgres] = [root, postgres];
  }

  async fleet({ logStatements = false } = {}): Promise<Fleet> {
    const name = `bench_${++this.#made}`;
    const admin = new pg.Pool({ connectionString: this.#postgres.url });
    await admin.query(`create database ${name}`);
    await admin.query(`alter database ${name} set log_statement = '${logStatements ? "all" : "none"}'`);
    await admin.query(`alter database ${name} set log_parameter_max_length = 0`);
    await admin.end();
    const databaseUrl = Object.assign(new URL(this.#postgres.url), { pathname: name }).href;
    const client = await createMoorline({ databaseUrl, supervise: false, dataDir: join(this.root, name) });
    const pool = new pg.Pool({ connectionString: databaseUrl }).on("error", () => {});
    this.#undo.push(() => Promise.all([client.close(), pool.end()]));
    return {
      client,
      pool,
      startNode: () => this.#startNode(databaseUrl),
      statementsDuring: (work) => statementsDuring(join(this.root, "postgres"), name, work),
    };
  }

  async #startNode(databaseUrl: string): Promise<Node> {
    const host = `node-${++this.#made}`;
    const driver = { directory: join(this.root, "sandboxes"), env: { TMPDIR: join(this.root, "tmp") } };
    const settings: NodeSettings = { databaseUrl, host, dataDir: join(this.root, host), driver };
    const child = fork(join(this.root, "node.mjs"), [JSON.stringify(settings)], { execArgv: [] });
    const exited = once(child, "exit");
    const heard = async (): Promise<Usage> =>
      (await Promise.race([once(child, "message"), exited.then(() => Promise.reject(new Error(`${host} ended`)))]))[0];
    const kill = () => (child.kill("SIGKILL"), exited);
    this.#undo.push(kill);
    await heard();
    return { kill, usage: () => (child.send("usage"), heard()) };
  }

  /** Ends the nodes, and then all that is in the sandboxes, whose `TMPDIR` gives it away. */
  async clear(): Promise<void> {
    for (const step of this.#undo.splice(0).reverse()) await step();
    await endProcesses({ marker: { name: "TMPDIR", value: join(this.root, "tmp") } }, { graceMs: 0 });
  }

  async close(): Promise<void> {
    await this.clear();
    await this.#postgres.stop("immediate");
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
