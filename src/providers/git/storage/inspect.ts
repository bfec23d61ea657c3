import { exists, isVacant } from "../../../disk.ts";
import type { Inspection } from "../../../machines/workspace/storage.ts";
import type { InspectRequest } from "../../provider.ts";
import { type Assessment, assess, assessVanished, type Subject, undetermined } from "../inspection/assess.ts";
import { unchangedCopies } from "../inspection/copies.ts";
import { fateOf } from "../inspection/fate.ts";
import { fingerprint, type Spared } from "../inspection/fingerprint.ts";
import { processRisks } from "../inspection/processes.ts";
import { risk } from "../inspection/risk.ts";
import { isUrl } from "../remote.ts";
import { noCommit, openRepository, type Repository } from "../repository.ts";
import { isAttached } from "./links.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";

/** An inspection that always lists its risks. */
type Findings = Assessment & Pick<Inspection, "head" | "branch">;

/** What removing a workspace would lose, with its fingerprint. */
export async function inspect(
  slot: Slot,
  record: WorkspaceRecord | null,
  request: InspectRequest,
  signal: AbortSignal,
): Promise<Inspection & Pick<Assessment, "itemized">> {
  const spared: Spared = new Map();
  const findings = await look(slot, record, request, signal, spared);
  // Nothing of a borrowed checkout is ever deleted.
  const gitDir = record === null || record.borrowed ? null : record.gitDir;
  const doomed = { top: slot.checkout, gitDir, head: findings.head };
  const place = record === null ? {} : { path: record.path };
  const { itemized } = findings;
  return {
    ...findings,
    ...place,
    ...(itemized && { itemized: { ...itemized, keepsHead: true } }),
    binding: slot.binding,
    fingerprint: await fingerprint(doomed, spared, signal),
  };
}

/** What removing a workspace would lose. Whatever goes wrong on the way is a reason to keep it. */
export async function look(
  slot: Slot,
  record: WorkspaceRecord | null,
  request: InspectRequest,
  signal: AbortSignal,
  spared: Spared = new Map(),
): Promise<Findings> {
  let position = { head: record?.head ?? noCommit, branch: record?.branch ?? null };
  try {
    if (record === null || !(await exists(record.commonDir))) {
      return { ...position, ...(await unaccounted(record?.path ?? slot.checkout)) };
    }
    const repository = await locate(record, signal);
    position = { head: repository.head ?? noCommit, branch: repository.branch };
    return { ...position, ...(await examine(repository, record, request, signal, spared)) };
  } catch {
    signal.throwIfAborted();
    return { ...position, ...undetermined(risk("unknown")) };
  }
}

/** The workspace's repository. If someone has removed the worktree, its HEAD is where its branch is. */
export async function locate(record: WorkspaceRecord, signal: AbortSignal): Promise<Repository> {
  if (await exists(record.gitDir)) return openRepository(record.gitDir, signal);
  const repository = await openRepository(record.commonDir, signal);
  const head = repository.refs.get(`refs/heads/${record.branch}`) ?? record.head;
  return { ...repository, head, branch: record.branch };
}

/** The assessment of a path that git can tell us nothing about. */
async function unaccounted(path: string): Promise<Assessment> {
  return undetermined(risk((await isVacant(path)) ? "missing" : "local_data", path), ...(await processRisks(path)));
}

async function examine(
  repository: Repository,
  record: WorkspaceRecord,
  { source, pullRequest, itemize }: InspectRequest,
  signal: AbortSignal,
  spared: Spared,
): Promise<Assessment> {
  const { path, baseRef, baseCommit } = record;
  if (!(await isVacant(path)) && !(await isAttached(record, signal))) return unaccounted(path);
  if (repository.commonDir !== record.commonDir) return undetermined(risk("unknown"));
  const subject: Subject = {
    top: path,
    disposable: source.disposable,
    isCopy: unchangedCopies(record, fateOf(repository, path)),
    base: { remote: baseRef, local: [baseRef], start: baseCommit, pullRequest },
    url: isUrl(record.repository) ? record.repository : undefined,
    spared,
    isItemized: itemize === true,
  };
  const found = await (repository.gitDir === record.gitDir ? assess : assessVanished)(repository, subject);
  if (!record.primary) return found;
  const others = found.risks.filter(({ code }) => code !== "primary_checkout");
  return { ...found, localOnlyData: true, risks: [risk("primary_checkout", path), ...others] };
}
