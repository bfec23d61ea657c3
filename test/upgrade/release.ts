import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, rename, rm } from "node:fs/promises";
import { delimiter, dirname, join } from "node:path";
import { promisify } from "node:util";

/** The commit that people are running. */
const commit = "2d1f82c";
const root = join(import.meta.dirname, "..", "..");
const cache = join(root, "node_modules", ".cache", "released");

interface Lockfile {
  readonly packages: Readonly<Record<string, { readonly version: string; readonly dev?: boolean }>>;
}

async function sh(cwd: string, script: string): Promise<string> {
  const PATH = [join(root, "node_modules", ".bin"), dirname(process.execPath), process.env.PATH].join(delimiter);
  const options = { cwd, env: { ...process.env, PATH }, maxBuffer: Infinity };
  return (await promisify(execFile)("sh", ["-ec", script], options)).stdout;
}

/** Whether all that the release runs on is here at the version that it locked. */
async function canShareDependencies(): Promise<boolean> {
  const missing = `Commit ${commit}, the release, is not in this clone's history. Get it with: git fetch --unshallow`;
  const locked = await sh(root, `git show ${commit}:package-lock.json`).catch((cause: unknown) => {
    throw new Error(missing, { cause });
  });
  const theirs = (JSON.parse(locked) as Lockfile).packages;
  const ours = (JSON.parse(await sh(root, "cat package-lock.json")) as Lockfile).packages;
  return Object.entries(theirs).every(([path, { dev, version }]) => !path || dev || ours[path]?.version === version);
}

/** Builds the release from git's history, once, and gives its `dist`. Lying under our `node_modules`, it finds them. */
export async function buildRelease(): Promise<string> {
  const shares = await canShareDependencies();
  const built = join(cache, shares ? commit : `${commit}-with-dependencies`);
  if (!existsSync(built)) {
    await mkdir(cache, { recursive: true });
    const draft = await mkdtemp(join(cache, "draft-"));
    try {
      await sh(root, `git archive --output '${draft}/source.tar' ${commit}`);
      await sh(draft, "tar -xf source.tar; rm -r source.tar test");
      if (!shares) await sh(draft, "npm ci --omit=dev --ignore-scripts --no-audit");
      await sh(draft, "scripts/build --noCheck");
      // Another test file may have built it meanwhile.
      await rename(draft, built).catch((error: unknown) => (existsSync(built) ? null : Promise.reject(error)));
    } finally {
      await rm(draft, { recursive: true, force: true });
    }
  }
  return join(built, "dist");
}
