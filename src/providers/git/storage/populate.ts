import { rename } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { deleteFile, deleteTree, exists, makeDirectory, textOf, writeDurably } from "../../../disk.ts";
import type { Origin } from "../../../machines/workspace/storage.ts";
import { isUrl } from "../remote.ts";
import { gitAt } from "../repository.ts";
import { withOptions } from "../run.ts";
import { isOn, type Reading, settingOf, takeReading } from "../settings.ts";
import { copyIgnored } from "./copy.ts";
import { disarmingCheckout } from "./disarm.ts";
import { type Draft, writeFiles } from "./files.ts";
import { markPreparing } from "./in-use.ts";
import { link } from "./links.ts";
import type { Term } from "./lock.ts";
import { checkOutSubmodules } from "./modules.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";
import { seal, trustIn } from "./trust.ts";

/**
 * Gives a git directory its checkout. The files are written aside and moved into place at once, unless `keepFiles`
 * says that they are there already.
 */
export async function populate(
  slot: Slot,
  record: WorkspaceRecord,
  source: Origin,
  keepFiles: boolean,
  term: Term,
  earlier?: Reading,
): Promise<WorkspaceRecord> {
  const { gitDir, path } = record;
  const { staging: top, directory } = slot;
  const { signal } = term;
  await Promise.all([
    markPreparing(gitDir),
    deleteFile(join(gitDir, "index.lock")),
    deleteTree(top).then(() => makeDirectory(top)),
  ]);
  const armed = gitAt(gitDir, signal, top);
  // Read here, since a setting can be new, or be included for one branch or git directory alone.
  const [{ settings }] = await Promise.all([
    takeReading(armed, record.commonDir, earlier),
    writeDurably(join(top, ".git"), `gitdir: ${gitDir}\n`),
  ]);
  const trust = await trustIn(directory, record, settings);
  const git = withOptions(armed, { config: disarmingCheckout(settings, trust) });
  const draft: Draft = { record, top, git, settings, trust, signal, notes: [...(record.notes ?? [])] };

  if (keepFiles) {
    // Only a checkout marks the files that a sparse one leaves out, which would otherwise look deleted.
    if (!(await exists(join(gitDir, "index")))) {
      await (isOn(settings, "core.sparsecheckout") ? writeFiles(draft) : git(["read-tree", "HEAD"]));
    }
    await deleteTree(top);
    await link(path, gitDir);
    return record;
  }
  await writeFiles(draft);
  await checkOutSubmodules(draft, term);
  const [copies] = await Promise.all([copyIgnored(draft, source, directory), seeToHooks(draft)]);
  const { copies: before = [], ...rest } = record;
  const filled = { ...rest, notes: draft.notes, ...(copies.length > 0 ? { copies } : {}) };
  // Once the checkout is at its path it counts as whole, so its record must be whole first.
  if (!isDeepStrictEqual([before, record.notes], [copies, draft.notes])) await slot.write(filled);
  await seal(directory, record, trust, term);
  await Promise.all([link(path, gitDir, top), makeDirectory(dirname(path))]);
  await rename(top, path);
  return filled;
}

/** We run no hook, and say so where that matters. In our own clone, LFS needs one to upload what is pushed. */
async function seeToHooks({ record, top, git, settings, notes }: Draft): Promise<void> {
  const configured = settings.filter(({ scope }) => scope !== "command");
  const usual = join(record.commonDir, "hooks");
  const hooks = resolve(top, settingOf(configured, "core.hookspath") ?? usual);
  const script = (await textOf(join(hooks, "post-checkout"))) ?? "";
  if (script.split("\n").some((line) => !/^\s*(#|$)|git[ -]lfs/.test(line))) {
    notes.push("The post-checkout hook was not run. Put what it does in the source's set-up command.");
  }
  const usesLfs = isUrl(record.repository) && (await exists(join(record.commonDir, "lfs")));
  if (usesLfs && hooks === usual && !(await exists(join(usual, "pre-push")))) {
    // It fails if some other hook is in the way, as it would for a person.
    await git(["lfs", "update"], { config: { "core.hooksPath": usual } }).catch(() => {});
  }
}
