import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { type BirpcReturn, createBirpc } from "birpc";
import pg from "pg";
import type { Flags } from "./flags.ts";
import type { Commands } from "./node.ts";
import { isMoorline } from "./systems/source.ts";
import { type Host, type NodeSettings, type System, systems } from "./systems/system.ts";
import { statementsDuring } from "./usage.ts";

/** A database that holds one system's tables. */
export interface Database {
  readonly name: string;
  readonly settings: NodeSettings;
  readonly pool: pg.Pool;
}

export interface Node {
  readonly ask: BirpcReturn<Commands>;
  kill(): Promise<unknown>;
}

/** The one Postgres, and what every trial on it shares. */
export interface Server {
  readonly url: string;
  readonly directory: string;
  readonly admin: pg.Pool;
  readonly flags: Flags;
  /** Databases that are filled once and then copied, by what they hold. */
  readonly templates: Map<string, Promise<string>>;
}

let databases = 0;

/** One run of one measure on one system. What it starts ends with it. */
export class Trial {
  readonly server: Server;
  readonly flags: Flags;
  readonly name: string;
  readonly system: System;
  readonly #undo: (() => Promise<unknown>)[] = [];

  constructor(server: Server, name: string, system: System) {
    this.server = server;
    this.flags = server.flags;
    this.name = name;
    this.system = system;
  }

  static async run<T>(server: Server, name: string, body: (trial: Trial) => Promise<T>): Promise<T> {
    const trial = new Trial(server, name, await systems[name]!());
    try {
      return await body(trial);
    } finally {
      for (const step of trial.#undo.reverse()) await step();
    }
  }

  defer(step: () => Promise<unknown>): void {
    this.#undo.push(step);
  }

  open(name: string, takeover = false): Database {
    const url = new URL(this.server.url);
    url.pathname = name;
    const pool = new pg.Pool({ connectionString: url.href }).on("error", () => {});
    this.defer(() => pool.end());
    return { name, pool, settings: { url: url.href, host: "first", takeover } };
  }

  async #create(template: string): Promise<string> {
    const name = `bench_${++databases}`;
    // A file copy ends with a checkpoint, so every trial starts just after one.
    await this.server.admin.query(`create database ${name} template ${template} strategy file_copy`);
    return name;
  }

  async database({ template = "template0", takeover = false } = {}): Promise<Database> {
    const name = await this.#create(template);
    // It goes last, after every node that uses it.
    this.#undo.unshift(() => this.server.admin.query(`drop database ${name} with (force)`));
    return this.open(name, takeover);
  }

  /** The name of a database that `fill` has filled, in this trial or an earlier one. */
  template(holding: string, fill: (trial: Trial, database: Database) => Promise<unknown>): Promise<string> {
    const key = `${this.name} ${holding}`;
    const filled =
      this.server.templates.get(key) ??
      Trial.run(this.server, this.name, async (trial) => {
        const database = trial.open(await trial.#create("template0"));
        await fill(trial, database);
        await database.pool.query("vacuum analyze");
        return database.name;
      });
    this.server.templates.set(key, filled);
    return filled;
  }

  /** A database in which this many leases wait to be settled. */
  async backlog(count: number): Promise<Database> {
    const fill = async (trial: Trial, database: Database) => (await trial.host(database)).seed(count);
    return this.database({ template: await this.template(`${count} leases`, fill) });
  }

  async host({ settings, pool }: Database): Promise<Host> {
    const host = await this.system.connect(settings, pool);
    this.defer(() => host.close());
    return host;
  }

  /** A process that has loaded the system, and started nothing. */
  async coldNode(): Promise<Node> {
    const child = fork(join(import.meta.dirname, "node.ts"), [this.name], {
      cwd: this.server.directory,
      serialization: "advanced",
      // DBOS uses its client in a way that node-postgres warns of.
      execArgv: ["--no-deprecation"],
      stdio: ["ignore", 2, 2, "ipc"],
    });
    const ask = createBirpc<Commands>(
      {},
      { post: (message) => child.send(message), on: (hear) => child.on("message", hear), timeout: 600_000 },
    );
    const exited = once(child, "exit").then(() => ask.$close(new Error(`the process of ${this.name} ended`)));
    const kill = () => {
      child.kill("SIGKILL");
      return exited;
    };
    this.defer(kill);
    await ask.ready();
    return { ask, kill };
  }

  /** A process whose code is warm: it has drained a backlog in another database, and stopped. */
  async warmNode(): Promise<Node> {
    const count = this.sized(this.flags.warmUp);
    const [node, database] = await Promise.all([this.coldNode(), this.backlog(count)]);
    await node.ask.start(database.settings);
    await node.ask.called(count);
    await this.finished(database);
    await node.ask.stop();
    return node;
  }

  sized(leases: number): number {
    return Math.ceil(leases * (this.system.share ?? 1));
  }

  async finished({ pool }: Database, everyMs = 5): Promise<void> {
    const deadline = AbortSignal.timeout(600_000);
    while ((await pool.query(`${this.system.unfinished} limit 1`)).rowCount) {
      await setTimeout(everyMs, null, { signal: deadline });
    }
  }

  async requireSettled({ pool }: Database, count: number): Promise<void> {
    const settled = Number((await pool.query(this.system.settled)).rows[0].count);
    if (settled !== count) throw new Error(`${this.name} recorded ${settled} results of ${count}`);
  }

  /** From now on, new connections log their statements. Gives back what lists those of some work, as Postgres saw them. */
  async logStatements({ name }: Database): Promise<(work: () => Promise<unknown>) => Promise<string[]>> {
    await this.server.admin.query(`alter database ${name} set log_statement = 'all'`);
    await this.server.admin.query(`alter database ${name} set log_parameter_max_length = 0`);
    return (work) => statementsDuring(this.server.directory, name, work);
  }

  /** With `--profile`, writes a CPU profile of a Moorline process during the work. */
  async profiled<T>({ ask }: Node, name: string, work: () => Promise<T>): Promise<T> {
    if (!this.flags.profile || !isMoorline(this.name)) return work();
    await ask.startProfile();
    const result = await work();
    await ask.saveProfile(join(this.flags.profile, `${this.name}-${name}.cpuprofile`));
    return result;
  }
}
