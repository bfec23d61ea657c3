import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { agent as exampleAgent } from "../../src/demo/installation.ts";
import { createMoorline, type Moorline, type Options } from "../../src/index.ts";
import type { Start } from "../runs/scenario.ts";
import { gitIdentity } from "../support/agent.ts";
import { freshDatabase } from "../support/database.ts";
import { makeProject, temporaryDirectory } from "../support/git.ts";
import { type RemoteDriverOptions, remoteDriver } from "../support/remote-driver.ts";

export const eventually = <A>(check: () => A | Promise<A>) => vi.waitUntil(check, { timeout: 150_000, interval: 25 });

export const shell = (script: string) => ["sh", "-ec", script];
export const agent = [...exampleAgent, "--sessions", "../sessions"];
export const reusable = [{ driver: "remote", policy: "reuse_by_workspace" }] as const;

export async function logOf(api: Moorline, runId: string): Promise<string> {
  let text = "";
  for (let offset = 0; ; ) {
    const page = await api.runs.log({ runId, offset });
    if (page.nextOffset === offset) return text;
    [text, offset] = [text + page.text, page.nextOffset];
  }
}

/** Sandboxes, a repository, and one node at a time, each with a new name and an empty disk. */
export async function site(given: Partial<RemoteDriverOptions> = {}, options: Partial<Options> = {}) {
  const root = temporaryDirectory();
  const project = makeProject(join(root, "project"));
  const driver = remoteDriver({ directory: join(root, "sandboxes"), ...given });
  const databaseUrl = await freshDatabase();
  let nodes = 0;
  const startNode = (more: Partial<Options> = {}) =>
    createMoorline({
      databaseUrl,
      drivers: [driver],
      host: `node-${++nodes}`,
      dataDir: join(root, `node-${nodes}`),
      runEnv: gitIdentity,
      ...options,
      ...more,
    });
  let api: Moorline = await startNode();
  onTestFinished(async () => {
    await api.close();
    await driver.dispose();
  });
  await api.sources.define({ sourceId: "app", repository: project.origin, cooldown: 0 });

  const run = (id: string) => api.explain({ kind: "run", id });
  const ended = async (id: string) => {
    await api.waitFor({ kind: "run", id });
    return run(id);
  };
  const start = async (input: Start) =>
    (await api.runs.start({ taskId: "t", leases: [{ driver: "remote" }], ...input })).runId;
  const log = (runId: string) => logOf(api, runId);
  const sandboxOf = async (id: string) => driver.sandbox((await run(id)).leases[0]!.ref!);
  return {
    root,
    project,
    driver,
    databaseUrl,
    get api() {
      return api;
    },
    async replaceNode(more?: Partial<Options>) {
      await api.close();
      api = await startNode(more);
    },
    run,
    start,
    ended,
    log,
    sandboxOf,
    finish: (input: Start) => start(input).then(ended),
    /** The run's sandbox, once its log has these words. */
    async said(id: string, words: string) {
      await eventually(async () => (await log(id)).includes(words));
      return sandboxOf(id);
    },
    stuck: (id: string, why: RegExp) =>
      eventually(async () => why.test((await run(id)).wait?.reason ?? "") && (await run(id)).wait?.stuck),
    async leaseRests(id: string) {
      const lease = () => run(id).then(({ leases }) => api.explain({ kind: "lease", id: leases[0]!.id }));
      await eventually(async () => !["acquiring", "active", "pending_cleanup"].includes((await lease()).status));
      return lease();
    },
  };
}
