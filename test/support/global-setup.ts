import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { TestProject } from "vitest/node";
import { startPostgres } from "../../src/postgres/index.ts";

declare module "vitest" {
  interface ProvidedContext {
    postgresUrl: string;
  }
}

/** Starts the one Postgres that all tests share. Each takes a database of its own from `freshDatabase`. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const directory = await mkdtemp(join(tmpdir(), "moorline-test-"));
  // No test crashes this server. Those that crash one start their own.
  const postgres = await startPostgres({
    directory,
    settings: { max_connections: 300, fsync: "off", full_page_writes: "off" },
  });
  project.provide("postgresUrl", postgres.url);
  return async () => {
    // The data is about to go, so a last checkpoint would be wasted.
    await postgres.stop("immediate");
    await rm(directory, { recursive: true, force: true });
  };
}
