import { type PrepareRequest, WorkspaceError } from "../../provider.ts";
import { commitOf, isHeld } from "../repository.ts";
import type { Git } from "../run.ts";
import type { Reading } from "../settings.ts";
import { baseBehind, baseOf } from "./base.ts";
import { claimBranch, clashes, isCheckedOut } from "./branch.ts";
import { newGitDir } from "./links.ts";
import type { Slot, WorkspaceRecord } from "./record.ts";
import { askRemotes, failuresOf, type Survey, tipOn } from "./survey.ts";
import { nameOf, namesakes, newer, notesOf, type Upstream, upstreamOf } from "./tracking.ts";

/** What a workspace is made from. */
export interface Site {
  readonly slot: Slot;
  readonly request: PrepareRequest;
  readonly survey: Survey;
  /** Where the survey's settings came from, if they may serve the checkout too. */
  readonly reading?: Reading;
  /** The repository's URL, or its path today. */
  readonly location: string;
}

/** A worktree that is about to be added. */
interface Planned {
  readonly record: WorkspaceRecord;
  /** Its branch does not exist yet. */
  readonly isNew: boolean;
}

/** Completes a record. It is called within `withWorktrees`, where nobody else can take the branch. */
export type Plan = (git: Git) => Promise<Planned>;

/** The record of a workspace that is the repository's own checkout, taken as it stands. */
export async function planBorrowed(site: Site): Promise<WorkspaceRecord> {
  const { gitDir, branch, head } = site.survey.repository;
  const base = await baseOf(site.survey, site.request.source);
  const own = { gitDir, path: site.location, branch, head: head ?? base.baseCommit };
  return { ...commonPart(site), ...base, ...own, notes: [], state: "ready", borrowed: true, madeBranch: null };
}

/** A new worktree. Whatever can be refused is refused here, before anything is made. */
export async function planFirst(site: Site): Promise<Plan> {
  const { slot, request, survey } = site;
  const { refs, commonDir } = survey.repository;
  await askRemotes(survey);
  const base = await baseOf(survey, request.source);
  const { branch } = request;
  if (branch === null) {
    return async () => {
      const named = await claimBranch(slot, survey, request.task ?? "");
      const own = { branch: named, madeBranch: named };
      return { record: { ...commonPart(site), ...base, ...own, head: base.baseCommit }, isNew: true };
    };
  }
  if (clashes(refs.keys(), branch)) throw new WorkspaceError("branch_clash");
  const pushed = await pushedTo(survey, branch);
  return async (git) => {
    if (await isCheckedOut(git, slot, commonDir, branch)) throw new WorkspaceError("branch_in_use");
    const ours = await commitOf(git, `refs/heads/${branch}`);
    const both = ours !== null && pushed !== null;
    const head = both ? await newer(survey, branch, ours, pushed.tip, nameOf(pushed.upstream)) : (ours ?? pushed?.tip);
    if (both && head !== ours) {
      await git(["update-ref", "-m", "fast-forward", `refs/heads/${branch}`, pushed.tip, ours]);
      survey.notes.push(`The local branch ${branch} was behind ${nameOf(pushed.upstream)}, and was moved up to it.`);
    }
    const tracks =
      pushed !== null && (ours === null || !upstreamOf(survey, branch)) ? { upstream: pushed.upstream } : {};
    const own = { branch, head: head ?? base.baseCommit, madeBranch: ours === null ? branch : null };
    return { record: { ...commonPart(site), ...base, ...own, ...tracks }, isNew: ours === null };
  };
}

/**
 * A worktree brought back: where its removal left it, or from its branch if it vanished. If that branch has gone
 * another way or is in use, HEAD is left detached.
 */
export async function planReturn(site: Site, earlier: WorkspaceRecord | null): Promise<Plan> {
  const { slot, request, survey } = site;
  const { repository } = survey;
  const known = earlier !== null && (await commitOf(repository.git, earlier.head)) !== null ? earlier : null;
  const branch = known ? known.branch : (earlier?.branch ?? request.branch ?? slot.ownBranch);
  const isExact = known !== null && known.state !== "ready";
  const head =
    (isExact || branch === null ? null : await tipOf(survey, branch)) ??
    known?.head ??
    repository.refs.get(slot.keepsake) ??
    (await baseOf(survey, request.source)).baseCommit;
  const { baseRef, baseCommit } = known ?? (await baseBehind(repository, request.source, head));
  const rebuiltAt = isExact ? known.rebuiltAt : nextRebuild(earlier);
  const followed = earlier?.upstream?.merge === `refs/heads/${branch}` ? earlier.upstream : undefined;
  const upstream = followed ?? (branch === null ? undefined : namesakes(survey, branch)[0]);

  return async (git) => {
    const tip = branch === null ? null : await commitOf(git, `refs/heads/${branch}`);
    const usable =
      branch !== null &&
      (tip === null ? !clashes(repository.refs.keys(), branch) : await isHeld(git, head, [tip])) &&
      !(await isCheckedOut(git, slot, repository.commonDir, branch));
    if (branch !== null && !usable) {
      survey.notes.push(`The branch ${branch} is in use or has gone another way, so HEAD is detached.`);
    }
    const isNew = usable && tip === null;
    const madeBefore = known?.commonDir === repository.commonDir ? known.madeBranch : null;
    const record = {
      ...commonPart(site),
      ...(rebuiltAt === undefined ? {} : { rebuiltAt }),
      ...(isNew && upstream ? { upstream } : {}),
      ...(earlier?.copies ? { copies: earlier.copies } : {}),
      baseRef,
      baseCommit,
      head,
      branch: usable ? branch : null,
      madeBranch: isNew ? branch : madeBefore,
    };
    return { record, isNew };
  };
}

/** The time of a rebuild that happens now. It differs from the last one's, whatever the clock has done. */
export function nextRebuild(earlier: WorkspaceRecord | null): number {
  return Math.max(Date.now(), (earlier?.rebuiltAt ?? 0) + 1);
}

async function pushedTo(survey: Survey, branch: string): Promise<{ upstream: Upstream; tip: string } | null> {
  const [upstream, other] = namesakes(survey, branch);
  if (upstream === undefined) return null;
  const tip = await tipOn(survey, upstream.remote, upstream.merge);
  // It is there, and could not be fetched. To start it afresh would leave its work behind.
  if (tip === null) throw failuresOf(survey).find(([remote]) => remote === upstream.remote)?.[1];
  if (other !== undefined && !upstreamOf(survey, branch)) {
    survey.notes.push(`Several remotes have the branch ${branch}, and ${nameOf(upstream)} was taken.`);
  }
  return { upstream, tip };
}

/** Starting from the base while a remote is down could leave pushed work behind, so that fails. */
async function tipOf(survey: Survey, branch: string): Promise<string | null> {
  const ours = survey.repository.refs.get(`refs/heads/${branch}`);
  if (ours !== undefined) return ours;
  await askRemotes(survey);
  const pushed = await pushedTo(survey, branch);
  const failure = failuresOf(survey).find(([, { reason }]) => reason !== "not_found")?.[1];
  if (pushed === null && failure !== undefined) throw failure;
  const last = survey.remotes.map((remote) => survey.repository.refs.get(`refs/remotes/${remote}/${branch}`));
  return pushed?.tip ?? last.find(Boolean) ?? null;
}

function commonPart({ slot, request, survey, location }: Site) {
  const { repository } = request.source;
  const { commonDir } = survey.repository;
  return {
    state: "creating",
    generation: request.generation,
    repository,
    ...(location === repository ? {} : { location }),
    directory: slot.directory,
    commonDir,
    gitDir: newGitDir(commonDir, slot),
    path: slot.checkout,
    primary: request.strategy === "project_primary",
    borrowed: false,
    notes: notesOf(survey),
  } as const;
}
