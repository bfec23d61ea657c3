import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { timed } from "../numbers.ts";
import { type Figures, type Site, until } from "./site.ts";

const leases = [{ driver: "remote" }];

function git(cwd: string, ...args: string[]): void {
  const env = { PATH: process.env.PATH, GIT_CONFIG_GLOBAL: devNull };
  execFileSync("git", ["-c", "user.name=Bench", "-c", "user.email=bench@example.com", ...args], { cwd, env });
}

/** The URL of a repository with 1,000 files of 2 kB. */
function makeRepository(root: string): string {
  const path = join(root, "repository");
  mkdirSync(path);
  for (let file = 0; file < 1000; file++) writeFileSync(join(path, `${file}.txt`), randomBytes(1000).toString("hex"));
  git(path, "init", "-q", "-b", "main");
  git(path, "add", "--all");
  git(path, "commit", "-qm", "Start");
  git(path, "gc", "-q");
  return `file://${path}`;
}

/** From `runs.start` until the command's process begins, in a new sandbox each time. */
export async function coldStart(site: Site, rounds: number): Promise<Figures> {
  const { client, startNode } = await site.fleet();
  await startNode();
  const repository = makeRepository(site.root);
  await client.sources.define({ sourceId: "app", repository });

  async function start(taskId: string, sourceId?: string): Promise<number> {
    const command = ["node", "--print", "performance.timeOrigin"];
    const askedAt = Date.now();
    const { runId } = await client.runs.start({ taskId, sourceId, command, leases, disposition: "destroy" });
    const run = await client.waitFor({ kind: "run", id: runId });
    if (run.status !== "succeeded") throw new Error(`A run ended as ${run.status}: ${run.detail}`);
    await client.waitFor({ kind: "lease", id: run.leases[0]!.id, status: "released" });
    const { text } = await client.runs.log({ runId });
    const beganAt = /^\d{13}(\.\d+)?$/m.exec(text)?.[0];
    if (beganAt === undefined) throw new Error(`A run gave no time: ${text}`);
    return Number(beganAt) - askedAt;
  }

  const [bare, withWorkspace, clone]: [number[], number[], number[]] = [[], [], []];
  await start("warm-up", "app");
  for (let round = 0; round < rounds; round++) {
    bare.push(await start(`bare${round}`));
    withWorkspace.push(await start(`workspace${round}`, "app"));
    clone.push(await timed(async () => git(site.root, "clone", "-q", repository, `clone${round}`)));
  }
  return {
    "Cold start with no workspace (ms)": bare,
    "Cold start with a workspace (ms)": withWorkspace,
    "git clone of its repository, by hand (ms)": clone,
    "Cold start with a workspace, less that clone (ms)": withWorkspace.map((ms, round) => ms - clone[round]!),
  };
}

async function oneTakeover(site: Site): Promise<number> {
  const { client, pool, startNode } = await site.fleet();
  const watcher = await startNode();
  const command = ["sh", "-c", "while :; do echo line; sleep 0.1; done"];
  const { runId } = await client.runs.start({ taskId: "t", command, leases });
  const logEnd = async () => (await client.runs.log({ runId })).nextOffset;
  await until("the first output", logEnd);
  await startNode();

  const expiry = async () =>
    (await pool.query("select due_ms from moorline.schedule where kind = 'run'")).rows[0].due_ms;
  const earlier = await expiry();
  await until("a renewal of the claim", async () => (await expiry()) !== earlier, 10);
  const tookMs = await timed(async () => {
    await watcher.kill();
    // What it had already sent to Postgres is committed by then.
    await sleep(500);
    const end = await logEnd();
    await until("the takeover", async () => (await logEnd()) > end, 50);
  });
  const { status } = await client.explain({ kind: "run", id: runId });
  if (status !== "running") throw new Error(`The run was ${status} after its takeover.`);
  return tookMs / 1000;
}

/** The trials mostly wait, so they overlap, each in a database of its own. */
export async function takeover(site: Site): Promise<Figures> {
  const trials = [0, 3000, 6000].map((delayMs) => sleep(delayMs).then(() => oneTakeover(site)));
  await Promise.allSettled(trials);
  return { "Takeover after kill -9 (s)": await Promise.all(trials) };
}
