import * as Schema from "effect/Schema";

const passing = {
  storage_pending: "its storage is not ready yet",
  runtime_unavailable: "its runtime is unavailable",
  remote_incomplete: "the remote could not be reached, or gave an incomplete answer",
  context_changed: "the workspace changed since the request was made",
  deadline_exceeded: "the request's deadline had passed",
  credential_lookup_failed: "the host's gitCredentials hook failed",
  disk_full: "its disk is full",
  filter_failed: "a git filter, such as LFS, could not produce a file of the checkout",
  read_only: "it may not write to its disk, or to the repository",
} as const;

const lasting = {
  unsupported_operation: "it does not support this operation",
  configuration_unavailable: "the repository, base ref or branch is missing or invalid",
  credential_unavailable: "it has no credential for the repository",
  login_refused: "the remote refused its login; check the credential",
  not_found: "there is no such repository, or its login may not see it; check the address",
  storage_grant_unavailable: "it may not use the storage",
  sandbox_unsupported: "a checkout in a sandbox must be a worktree of one task's own, and the source says otherwise",
  export_too_large: "the checkout is past the limit of an export; declare its large ignored paths disposable",
  export_incomplete: "some of the checkout cannot be saved",
  binding_mismatch: "the storage is not the one that this workspace was bound to",
  runtime_connection_invalid: "its connection to the runtime is invalid",
  repository_out_of_reach: "the sandbox finds no such repository; give the source a URL that it can reach and may see",
  base_lost: "the remote no longer has the commit that the saved work builds on; push that commit to any branch",
  export_damaged: "the export is damaged, or was made by a newer Moorline",
  no_commit: "the repository has no commit yet; make one, and push it if the repository is a URL",
  no_default_branch: "the repository has no default branch to start from; name a base",
  base_missing: "there is no such base, in the repository or on its remotes; name a branch, tag or commit that exists",
  branch_invalid: "git does not allow the branch's name; use one such as fix/login",
  branch_in_use:
    "the branch is checked out elsewhere; name another, or switch away from it in the checkout that git worktree list shows (if that is gone, run git worktree prune)",
  branch_clash: "git cannot have the branch beside one that exists, as with fix and fix/login; name another",
  url_invalid: "the repository's URL cannot be used; give an https, http, ssh, git or file URL with no password in it",
  certificate_untrusted: "the remote's certificate is not trusted; name its CA in git's global setting http.sslCAInfo",
  host_key_untrusted: "ssh does not trust the remote's host key; connect once with ssh as this user, and check the key",
  git_missing: "git was not found; install it, or put it on the supervisor's PATH",
  git_lfs_missing: "the repository needs git-lfs; install it on the supervisor's PATH, and run git lfs install",
  program_missing: "the program of a git filter, such as git-crypt, was not found; install it on the supervisor's PATH",
  filter_untrusted:
    "the repository requires a git filter that an agent could have added; if it is yours, define it in your global git configuration, and if not, take it out of .git/config",
  submodule_failed:
    "a submodule could not be checked out; mend its URL or login, or push its commit, or leave it out with git config --global submodule.NAME.update none",
  submodule_on_disk:
    "a submodule's URL is a path on this machine; run git submodule init in the repository, or allow all such with git config --global protocol.file.allow always",
  copy_too_large: "too many ignored files are named for copying; name fewer, and make the rest in a set-up command",
} as const;

const reasons = { ...passing, ...lasting };

/** The reasons that a provider may give for a failure. */
export type WorkspaceFailureReason = keyof typeof reasons;
export const WorkspaceFailureReason = Schema.Literals(Object.keys(reasons) as WorkspaceFailureReason[]);

/** A reason in words, less its advice. */
export function causeOf(reason: WorkspaceFailureReason): string {
  return reasons[reason].replace(/;.*/, "");
}

const kinds = {
  unavailable: "the workspace provider is unavailable: it is disabled, or serves no workspace operations",
  worker_unavailable: "the workspace provider's worker is not running, so nothing was sent",
  timeout: "the workspace provider did not answer in time",
  worker_exited: "the workspace provider's worker exited during the call",
  transport: "the connection to the workspace provider failed",
  provider: "the workspace provider failed",
} as const;

/** All that is ever stored or shown of a failed provider call. */
export const WorkspaceFailure = Schema.Struct({
  kind: Schema.Literals(Object.keys(kinds) as (keyof typeof kinds)[]),
  reason: Schema.NullOr(WorkspaceFailureReason),
  retryable: Schema.Boolean,
});
export type WorkspaceFailure = typeof WorkspaceFailure.Type;

export function workspaceFailure(
  kind: WorkspaceFailure["kind"],
  reason: WorkspaceFailureReason | null = null,
): WorkspaceFailure {
  return { kind, reason, retryable: kind !== "unavailable" && (reason === null || reason in passing) };
}

export function describeFailure({ kind, reason, retryable }: WorkspaceFailure): string {
  return `${kinds[kind]}${reason === null ? "" : `: ${reasons[reason]}`}${retryable ? "; a retry may succeed" : ""}`;
}
