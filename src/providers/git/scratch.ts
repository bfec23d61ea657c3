import { mkdir, mkdtemp, rm, statfs, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { textOf } from "../../disk.ts";
import { diskLimits } from "../../limits.ts";
import type { Repository } from "./repository.ts";
import { type Git, runGit, withOptions } from "./run.ts";

/**
 * A throwaway repository that borrows another's objects and none of its configuration. An agent can plant a command
 * under dozens of settings, and git adds more; here none of them is read, and whatever git writes is thrown away.
 */
export interface Scratch {
  readonly git: Git;
  readonly path: string;
}

/** The temporary directory, or memory if its disk is full. That is just when a checkout must be judged or saved. */
async function roomyDirectory(): Promise<string> {
  const roomIn = (path: string) =>
    statfs(path).then(
      ({ bavail, bsize, files, ffree }) => (files > 0 && ffree === 0 ? 0 : bavail * bsize),
      () => 0,
    );
  const room = await roomIn(tmpdir());
  return room < diskLimits.roomyBytes && room < (await roomIn("/dev/shm")) ? "/dev/shm" : tmpdir();
}

/** Lends `use` a scratch over `repository`, at the same HEAD. */
export async function withScratch<A>(repository: Repository, use: (scratch: Scratch) => Promise<A>): Promise<A> {
  const { commonDir, objectFormat, head, signal } = repository;
  const files = {
    HEAD: head ?? "ref: refs/heads/unborn",
    config: `[core]\nrepositoryFormatVersion = 1\nbare = true\n[extensions]\nobjectFormat = ${objectFormat}`,
    shallow: await textOf(join(commonDir, "shallow")),
    "objects/info/alternates": join(commonDir, "objects"),
    "info/exclude": await textOf(join(commonDir, "info/exclude")),
    // The last word on attributes, so that a checkout cannot call on the operator's own drivers either.
    "info/attributes": `${(await textOf(join(commonDir, "info/attributes"))) ?? ""}\n* -filter !diff !merge`,
  };
  const path = await mkdtemp(join(await roomyDirectory(), "moorline-git-"));
  try {
    await mkdir(join(path, "refs"));
    for (const [name, text] of Object.entries(files)) {
      if (text === null) continue;
      await mkdir(dirname(join(path, name)), { recursive: true });
      await writeFile(join(path, name), `${text.replace(/\n$/, "")}\n`);
    }
    return await use({ path, git: withOptions(runGit, { signal, cwd: path, env: { GIT_DIR: path } }) });
  } finally {
    await rm(path, { recursive: true, force: true, maxRetries: 3 });
  }
}
