import { execFile } from "node:child_process";
import { mkdir, rename, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { findBinaries } from "../src/postgres/binaries.ts";
import { type EmbeddedPostgres, startPostgres } from "../src/postgres/index.ts";
import { socketName } from "../src/postgres/server.ts";
import { embeddedUrl } from "../src/postgres/url.ts";
import { query } from "../test/support/query.ts";

/** A Postgres at an address that stays the same when a standby takes its place. */
export class Cluster {
  readonly url: string;
  readonly #directory: string;
  readonly #servers: EmbeddedPostgres[] = [];
  #isBusy = false;

  private constructor(directory: string) {
    this.#directory = directory;
    this.url = embeddedUrl(directory);
  }

  static async start(directory: string): Promise<Cluster> {
    await mkdir(directory, { mode: 0o711 });
    const cluster = new Cluster(directory);
    await cluster.#pointAt(await cluster.#startNext());
    return cluster;
  }

  restart(mode: "fast" | "immediate"): Promise<boolean> {
    return this.#alone((primary) => primary.restart(mode));
  }

  /** The standby is synchronous, so no commit that was answered is lost. For a moment the address leads to it unpromoted. */
  failOver(standbyMs: number): Promise<boolean> {
    return this.#alone(async (primary) => {
      const [old, next] = [this.#home(this.#servers.length - 1), this.#home(this.#servers.length)];
      await mkdir(next, { mode: 0o711 });
      const backUp = join((await findBinaries(null)).directory, "pg_basebackup");
      await promisify(execFile)(backUp, ["-d", primary.url, "-D", join(next, "data"), "-R", "-N", "-c", "fast"]);
      const standby = await this.#startNext();
      await query(primary.url, "alter system set synchronous_standby_names = '*'");
      await query(primary.url, "select pg_reload_conf()");
      await until(primary, "select from pg_stat_replication where sync_state = 'sync'");
      // The checkpointer is what makes commits wait, once it has read the setting.
      await query(primary.url, "checkpoint");
      await query(primary.url, "select pg_logical_emit_message(true, 'chaos', 'all before this is replicated')");

      await primary.stop("immediate");
      await this.#pointAt(standby);
      await sleep(standbyMs);
      await query(standby.url, "select pg_promote()");
      await rm(old, { recursive: true });
    });
  }

  async close(): Promise<void> {
    for (const server of this.#servers) await server.stop("immediate");
  }

  #home(index: number): string {
    return join(this.#directory, String(index));
  }

  async #startNext(): Promise<EmbeddedPostgres> {
    const directory = this.#home(this.#servers.length);
    const server = await startPostgres({ directory, settings: { max_connections: 300 } });
    this.#servers.push(server);
    return server;
  }

  async #pointAt({ socketDirectory }: EmbeddedPostgres): Promise<void> {
    const draft = join(this.#directory, "draft");
    await symlink(join(socketDirectory, socketName), draft);
    await rename(draft, join(this.#directory, socketName));
  }

  /** False if another fault has the server. */
  async #alone(fault: (primary: EmbeddedPostgres) => Promise<void>): Promise<boolean> {
    if (this.#isBusy) return false;
    this.#isBusy = true;
    await fault(this.#servers.at(-1)!);
    this.#isBusy = false;
    return true;
  }
}

async function until(server: EmbeddedPostgres, hasRows: string): Promise<void> {
  while ((await query(server.url, hasRows)).length === 0) await sleep(50);
}
