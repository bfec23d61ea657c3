import { basename, join } from "node:path";
import { deleteTree, namesIn, realPathOf } from "../../../disk.ts";
import { gitAt } from "../repository.ts";
import { releaseBranch } from "./branch.ts";
import { clonePath } from "./clone.ts";
import { disarm } from "./disarm.ts";
import { isUsable } from "./links.ts";
import { recordIn, type Slot, slotOf } from "./record.ts";

/** Of an owner's own repository it takes only our ref. */
async function forgetWorkspace(slot: Slot): Promise<void> {
  const record = recordIn(await slot.read());
  if (record !== null && (await isUsable(record.commonDir))) {
    const git = await disarm(gitAt(record.commonDir, undefined));
    await git(["update-ref", "--no-deref", "-d", slot.keepsake]);
  }
  if (record?.branch) await releaseBranch(slot, record.commonDir, record.branch);
  await deleteTree(slot.lock);
  await slot.forget();
}

async function forgetClone(directory: string, path: string): Promise<void> {
  await Promise.all([path, `${path}.new`, join(directory, "locks", basename(path))].map(deleteTree));
}

/** Deletes a tenant's clones, and the records of its removed workspaces. Whose each is follows from its name. */
export async function forget(given: string, tenant: string): Promise<void> {
  const directory = await realPathOf(given);
  if (directory === null) return;
  for (const name of await namesIn(join(directory, "records"))) {
    const slot = slotOf(directory, { tenant, workspace: name.replace(/-\w+\.json$/, "") });
    if (`${slot.key}.json` !== name) continue;
    // An agent may have changed the URL in the clone itself.
    const record = recordIn(await slot.read());
    if (record !== null)
      await forgetClone(directory, clonePath(directory, tenant, record.location ?? record.repository));
    await forgetWorkspace(slot);
  }
  for (const name of await namesIn(join(directory, "clones"))) {
    const path = join(directory, "clones", name);
    const url = await gitAt(path, undefined)(["config", "remote.origin.url"]).catch(() => "");
    const own = clonePath(directory, tenant, url.trim());
    if (path === own || path === `${own}.new`) await forgetClone(directory, own);
  }
}
