import { propertyOf } from "../../../causes.ts";
import { isPassing } from "../../../errors.ts";
import { exportLimits } from "../../../limits.ts";
import type { Saved } from "../../../machines/workspace/saved.ts";
import type { Inspection } from "../../../machines/workspace/storage.ts";
import type { InspectRequest } from "../../provider.ts";
import { type Assessment, conclude, undetermined } from "../inspection/assess.ts";
import { deliveryOf } from "../inspection/delivery.ts";
import { itemize } from "../inspection/itemize.ts";
import { askRemotes } from "../inspection/remotes.ts";
import { risk } from "../inspection/risk.ts";
import { collect } from "./bytes.ts";
import { damaged, type Item } from "./format.ts";
import { heldRisks } from "./held-risks.ts";
import { measured, type Opened, type Opening, withOpened } from "./opened.ts";
import { type Memory, refRisks, strandedIn } from "./ref-risks.ts";

/** What could not be checked, by the reason for it. */
const unchecked: Readonly<Record<string, string>> = {
  base_lost: "the history of its base",
  remote_incomplete: "the remote origin",
  not_found: "the remote origin",
  login_refused: "the remote origin",
  credential_unavailable: "the remote origin",
};

/** What deleting an export would lose. Whatever is wrong with it, or with its remote, is a reason to keep it. */
export async function judgeExport(opening: Opening<InspectRequest> & { readonly saved: Saved }): Promise<Inspection> {
  const { request, saved, signal } = opening;
  const read = () => measured(opening.read(), saved);
  const found = await withOpened({ ...opening, read }, (opened) => assessOpened(opened, request, saved)).catch(
    (error: unknown) => {
      signal.throwIfAborted();
      const reason = String(propertyOf(error, "workspaceFailureReason"));
      if (reason === "deadline_exceeded" || isPassing(error)) throw error;
      return undetermined(risk("unknown", unchecked[reason] ?? "its export"));
    },
  );
  return { ...found, binding: request.binding, head: saved.head, branch: saved.branch, fingerprint: saved.digest };
}

async function assessOpened(
  opened: Opened,
  { source, pullRequest, itemize: asked }: InspectRequest,
  saved: Saved,
): Promise<Assessment> {
  const { clone, scratch, manifest, url } = opened;
  const isItemized = asked === true;
  const { items, memory } = await contentsOf(opened);
  const remotes = await askRemotes(clone, scratch, new Map([["origin", url]]));
  const { git, path } = scratch;
  const repository = { ...clone, git, gitDir: path, commonDir: path, head: manifest.head, branch: saved.branch };
  const baseRef = source.baseRef?.trim() && source.baseRef !== "HEAD" ? source.baseRef : null;
  // Not the base itself, which is in the export alone if it was forced away.
  const base = { remote: baseRef, local: [], start: manifest.floor, pullRequest };
  const delivery = await deliveryOf(repository, scratch, remotes, base);
  const local = [
    ...(await heldRisks(opened, items, source.disposable, isItemized)),
    ...(await strandedIn(opened, repository, remotes, memory)),
    ...(await refRisks(opened, remotes, baseRef)),
  ];
  return {
    ...conclude(local, delivery),
    ...(isItemized && { itemized: await itemize(repository, scratch, { remotes, base, delivery, local }) }),
  };
}

async function contentsOf(opened: Opened): Promise<{ items: Item[]; memory: Memory }> {
  const items: Item[] = [];
  const memory = { own: "", shared: "", previous: "" };
  let bytes = 0;
  for await (const { item, body } of opened.items) {
    items.push(item);
    if (item.kind !== "file" || item.area === "tree") continue;
    const isPrevious = item.area === "own" && item.path === "ORIG_HEAD";
    if (!isPrevious && !item.path.startsWith("logs/")) continue;
    bytes += item.size;
    if (bytes > 2 * exportLimits.gitStateBytesMax) throw damaged("its reflogs are past a limit");
    memory[isPrevious ? "previous" : item.area === "own" ? "own" : "shared"] += (await collect(body)).toString(
      "latin1",
    );
  }
  return { items, memory };
}
