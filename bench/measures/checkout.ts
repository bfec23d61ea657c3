// A new checkout with nothing to fetch or set up, through the provider and by hand.
import { execFile } from "node:child_process";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { median, timed } from "../numbers.ts";
import type { Trial } from "../rig.ts";
import { sourceOf } from "../systems/source.ts";

const git = (cwd: string, ...args: string[]) => promisify(execFile)("git", args, { cwd });

const warmUpRounds = 3;

/** A clone that is level with its remote, and has `files` files of 2 kB, twenty to a directory. */
async function makeClone(root: string, files: number): Promise<string> {
  const seed = join(root, "seed");
  await git(root, "init", "--quiet", "--initial-branch=main", seed);
  for (let n = 0; n < files; n++) {
    const folder = join(seed, String(Math.floor(n / 20)));
    await mkdir(folder, { recursive: true });
    await writeFile(join(folder, `${n}.txt`), `line of file ${n}\n`.repeat(128));
  }
  await git(seed, "add", "--all");
  await git(seed, "-c", "user.name=Bench", "-c", "user.email=bench@example.com", "commit", "--quiet", "-m", "Start");
  await git(root, "clone", "--quiet", "--bare", "--no-local", seed, "origin.git");
  await git(root, "clone", "--quiet", "origin.git", "clone");
  return join(root, "clone");
}

/** Medians of both ways, which take turns at going first. */
export async function newCheckout(trial: Trial, size: string, files: number): Promise<Record<string, number>> {
  const root = await mkdtemp(join(trial.server.directory, "checkout-"));
  trial.defer(() => rm(root, { recursive: true, force: true }));
  const repository = await makeClone(root, files);
  const provider = (await sourceOf(trial.name)).gitProvider({ directory: join(root, "data") });

  async function byHand(task: string): Promise<void> {
    await git(repository, "fetch", "--quiet", "origin", "main");
    await git(repository, "worktree", "add", "--quiet", "--no-track", "-b", task, join(root, task), "origin/main");
  }
  const throughProvider = (task: string) =>
    provider.prepare(
      {
        tenant: "default",
        workspace: task,
        operationId: task,
        generation: 1,
        deadline: Date.now() + 60_000,
        run: task,
        agent: null,
        source: { id: "bench", repository, baseRef: null, disposable: [] },
        mode: "isolated_workspace",
        strategy: "git_worktree",
        branch: null,
        task,
        intent: "create",
        binding: null,
      },
      new AbortController().signal,
    );

  const ways = [throughProvider, byHand].map((make) => ({ make, times: [] as number[] }));
  for (let round = 0; round < warmUpRounds + trial.flags.checkouts; round++) {
    for (const { make, times } of round % 2 === 0 ? ways : ways.toReversed()) {
      times.push(await timed(() => make(`task${round}`)));
    }
  }
  const [ours, theirs] = ways.map(({ times }) => median(times.slice(warmUpRounds)));
  return { [`checkout${size}Ms`]: ours!, [`checkout${size}ByHandMs`]: theirs! };
}
