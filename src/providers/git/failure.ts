import type { WorkspaceFailureReason } from "../../machines/workspace/failure.ts";
import { WorkspaceError } from "../provider.ts";
import { GitError } from "./run.ts";

type Signs = readonly (readonly [WorkspaceFailureReason, RegExp])[];

const diskSigns: Signs = [
  // Git drops the system's error when it fails to write a file that it has opened.
  [
    "disk_full",
    /No space left on device|[Qq]uota exceeded|Out of diskspace|unable to write (file|new.index)|couldn't write/,
  ],
  ["read_only", /Read-only file system|insufficient permission|(create|open|mkdir|lock)\b.*: Permission denied$/m],
  // Here too. On a full disk, making our lock's directory would have failed first.
  ["read_only", /unable to create directory for/],
];

const filterSigns: Signs = [
  ["git_lfs_missing", /git-lfs"?: (command )?not found|'lfs' is not a git command/],
  ["program_missing", /: (command )?not found$|cannot run .*: No such file/m],
  ["credential_unavailable", /Git credentials for .* not found/],
  ["login_refused", /batch response: (Authentication required|Authorization error|too many authentication)/],
  ["filter_failed", /(smudge|external) filter .*failed/],
];

const remoteSigns: Signs = [
  ["credential_unavailable", /could not read (Username|Password)/],
  ["host_key_untrusted", /Host key verification failed/],
  ["login_refused", /Authentication failed|Permission denied \(|authentication failures|error: 40[137]/],
  [
    "not_found",
    /not appear to be a git repository|[Rr]epository( '.*')? (not found|not exported|does not exist)|could not be found/,
  ],
  ["not_found", /no such repository|is this a git repository|from redirection|error: 4(00|04|05|10)/],
  ["certificate_untrusted", /SSL certificate problem|certificate verification failed|certificate subject name/],
];

/** A name that does not resolve is a typing error, unless it once did or the resolver says that it is down. */
const unknownHost = /^(?!.*Temporary failure).*(Could not resolve host|unable to look up)/m;

function match(signs: Signs, text: string): WorkspaceFailureReason | undefined {
  return signs.find(([, sign]) => sign.test(text))?.[0];
}

/** What a remote says of its own disk is not about ours. */
function diskReason({ stderr }: GitError): WorkspaceFailureReason | undefined {
  return match(diskSigns, stderr.replace(/^remote: .*$/gm, ""));
}

/** `error` with its cause named, if it is git's and git gave one that we know. */
export function localFailure(error: unknown): unknown {
  const reason = error instanceof GitError ? (diskReason(error) ?? match(filterSigns, error.stderr)) : undefined;
  return reason === undefined ? error : new WorkspaceError(reason);
}

/** Whether a failure is of this machine, however it was met. */
export function isDiskFailure({ reason }: WorkspaceError): boolean {
  return reason === "disk_full" || reason === "read_only" || reason === "git_missing";
}

/** The name of the required filter that a checkout stopped at. */
export function failedFilter(error: unknown): string | null {
  return (error instanceof GitError && /: smudge filter (.+) failed$/m.exec(error.stderr)?.[1]) || null;
}

/** As `localFailure`, for a submodule. Only a remote that is down may pass: the rest is for a person to mend. */
export function submoduleFailure(error: unknown): unknown {
  const local = localFailure(error);
  if (!(local instanceof GitError)) return local;
  const isDown =
    /Could not resolve|unable to look up|Connection (refused|reset|timed out)|Failed to connect|error: (5|429)/;
  return new WorkspaceError(isDown.test(local.stderr) ? "remote_incomplete" : "submodule_failed");
}

/** As `localFailure`, for a command that spoke to a remote. Whatever has no known cause may pass. */
export function remoteFailure(error: unknown, reachedBefore: boolean): unknown {
  if (!(error instanceof GitError)) return error;
  const otherwise = !reachedBefore && unknownHost.test(error.stderr) ? "not_found" : "remote_incomplete";
  return new WorkspaceError(diskReason(error) ?? match(remoteSigns, error.stderr) ?? otherwise);
}
