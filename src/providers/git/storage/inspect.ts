import { exists } from "../../../disk.ts";
import type { Inspection } from "../../../machines/workspace/storage.ts";
import type { InspectRequest } from "../../provider.ts";
import { type Assessment, assess, assessVanished, type Subject, undetermined } from "../inspection/assess.ts";
import { risk } from "../inspection/risk.ts";
import { isUrl } from "../remote.ts";
import { openRepository, type Repository } from "../repository.ts";
import type { WorkspaceRecord } from "./record.ts";
import { isAttached } from "./worktree.ts";

/** An inspection that always lists its risks. */
type Findings = Assessment & Pick<Inspection, "head" | "branch">;

/** Git's name for no commit, which stands for the HEAD of an unborn branch. */
export const noCommit = "0".repeat(40);

/** What removing a workspace would lose. Whatever goes wrong on the way is a reason to keep it. */
export async function inspect(
  record: WorkspaceRecord,
  request: InspectRequest,
  signal: AbortSignal,
): Promise<Findings> {
  let position = { head: record.head, branch: record.branch };
  try {
    const repository = await locate(record, signal);
    position = { head: repository.head ?? noCommit, branch: repository.branch };
    return { ...position, ...(await examine(repository, record, request, signal)) };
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

async function examine(
  repository: Repository,
  record: WorkspaceRecord,
  { source, pullRequest }: InspectRequest,
  signal: AbortSignal,
): Promise<Assessment> {
  const { path, baseRef, baseCommit } = record;
  if ((await exists(path)) && !(await isAttached(record, signal))) return undetermined(risk("local_data", path));
  if (repository.commonDir !== record.commonDir) return undetermined(risk("unknown"));
  const subject: Subject = {
    top: path,
    disposable: source.disposable,
    base: { remote: baseRef, local: [baseRef], start: baseCommit, pullRequest },
    url: isUrl(record.repository) ? record.repository : undefined,
  };
  const found = await (repository.gitDir === record.gitDir ? assess : assessVanished)(repository, subject);
  if (!record.primary) return found;
  const others = found.risks.filter(({ code }) => code !== "primary_checkout");
  return { ...found, localOnlyData: true, risks: [risk("primary_checkout", path), ...others] };
}
