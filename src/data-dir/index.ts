import { mkdir, realpath, writeFile } from "node:fs/promises";
import { join } from "node:path";
import * as Effect from "effect/Effect";
import { classAndCode } from "../causes.ts";
import { Config } from "../config.ts";
import { exists, isWithin } from "../disk.ts";
import { type Driver, DriverError } from "../drivers/driver.ts";
import { localDriver } from "../drivers/local.ts";
import { MoorlineError } from "../errors.ts";
import { gitProvider } from "../providers/git/index.ts";
import { type Provider, WorkspaceError } from "../providers/provider.ts";
import { annexOf, checkLinks, type Layout, link, lostAnnex, nearestReal, type WorkPart, workParts } from "./annex.ts";
import { isShielded, nearestWith, shield } from "./barrier.ts";

const ownParts = [...workParts, "postgres", "runners", "programs", "logs"];

/** Makes a data directory, unless it is there. */
export async function makeDataDir(dataDir: string): Promise<void> {
  const made = await mkdir(dataDir, { recursive: true, mode: 0o700 });
  // It holds a token, and a repository may yet be made around it.
  if (made !== undefined) await writeFile(join(dataDir, ".gitignore"), "*\n");
}

/** Shields the data directory, and each part that this leaves in the open. False if its own files are left so. */
async function shieldAll(dataDir: string, put: typeof shield): Promise<boolean> {
  const real = await realpath(dataDir);
  const isWhole = await put(real);
  for (const name of ownParts) {
    const part = await realpath(join(real, name)).catch(() => null);
    if (part !== null && !(isWhole && isWithin(part, real))) await put(part);
  }
  return isWhole;
}

const away = {
  sandboxes: () => new DriverError("not_found", "The data directory has been moved or deleted; restart."),
  workspaces: () => new WorkspaceError("storage_pending"),
};

/**
 * Refuses while the links to the annex are gone. A directory in their place would hide its work for good, and new links
 * would make a rival of a data directory that has only moved. The next start can tell which it was.
 */
async function refuseIfAway(layout: Layout, part: WorkPart): Promise<void> {
  if (!(await exists(join(layout.dataDir, part))) && (await lostAnnex(layout)) !== null) throw away[part]();
}

/** Comes before each use, so a host that runs nothing here gets no directory, and a later `git init` is noticed. */
async function provide(layout: Layout, part: WorkPart): Promise<void> {
  const { dataDir } = layout;
  await refuseIfAway(layout, part);
  await makeDataDir(dataDir);
  if (!(await exists(join(dataDir, part)))) {
    const annex = await annexOf(layout);
    const inPlace = () => mkdir(join(dataDir, part), { recursive: true, mode: 0o700 });
    // A service's home is often read-only.
    await (annex === null ? inPlace() : link(layout, annex, part).catch(inPlace));
  }
  await shieldAll(dataDir, async (directory) => (await isShielded(directory)) || shield(directory));
}

/** The driver and the provider that work in the data directory. Nothing is touched until they are used. */
export function builtIns(layout: Layout): { readonly driver: Driver; readonly provider: Provider } {
  const driver = localDriver({ directory: join(layout.dataDir, "sandboxes") });
  const provider = gitProvider({ directory: join(layout.dataDir, "workspaces") });
  // Any request makes the provider's directory if it is missing.
  const inReach =
    <Request, Answer>(method: (request: Request, signal: AbortSignal) => Promise<Answer>) =>
    async (request: Request, signal: AbortSignal): Promise<Answer> => {
      if (!(await exists(join(layout.dataDir, "workspaces")))) await provide(layout, "workspaces");
      return method(request, signal);
    };
  return {
    driver: { ...driver, acquire: (call) => provide(layout, "sandboxes").then(() => driver.acquire(call)) },
    provider: {
      ...provider,
      prepare: (request, signal) => provide(layout, "workspaces").then(() => provider.prepare(request, signal)),
      inspect: inReach(provider.inspect.bind(provider)),
      remove: inReach(provider.remove.bind(provider)),
      ...(provider.finalize && { finalize: inReach(provider.finalize.bind(provider)) }),
      ...(provider.reclaim && { reclaim: inReach(provider.reclaim.bind(provider)) }),
      ...(provider.diff && { diff: inReach(provider.diff.bind(provider)) }),
    },
  };
}

async function findWork(layout: Layout): Promise<void> {
  await checkLinks(layout);
  const annex = await annexOf(layout);
  for (const part of workParts) {
    if (annex !== null && (await exists(join(annex, part)))) {
      await makeDataDir(layout.dataDir);
      await link(layout, annex, part);
    }
  }
}

/** Shields the data directory, and says what is left open. */
async function protect(layout: Layout): Promise<string[]> {
  const { dataDir } = layout;
  const warnings = new Set<string>();
  if (!(await shieldAll(dataDir, shield))) {
    warnings.add(
      `git tracks files in ${dataDir}, so git clean can delete ours; use a directory that holds nothing else`,
    );
  }
  const annex = await annexOf(layout);
  for (const part of workParts) {
    const above = await nearestWith(await nearestReal(join(annex ?? dataDir, part)), "node_modules");
    if (above === null) continue;
    warnings.add(`runs can load the packages in ${join(above, "node_modules")}; move ${dataDir} out of ${above}`);
  }
  return [...warnings];
}

/** Checks and protects a data directory as a supervisor starts. A disk that is full or read-only does not stop that. */
export const openDataDir: Effect.Effect<void, MoorlineError, Config> = Effect.gen(function* () {
  const config = yield* Config;
  if (!config.supervise) return;
  const open = async (): Promise<string[]> => {
    if (!config.copy) await findWork(config);
    return (await exists(config.dataDir)) ? protect(config) : [];
  };
  const warnings = yield* Effect.catch(Effect.tryPromise({ try: open, catch: (error) => error }), (error) => {
    if (error instanceof MoorlineError) return Effect.fail(error);
    const { errorClass, errorCode = errorClass } = classAndCode(error);
    return Effect.succeed([`${config.dataDir} could not be parted from the project around it (${errorCode})`]);
  });
  for (const warning of warnings) yield* Effect.logWarning(warning);
});
