import { exportLimits } from "../../../limits.ts";
import { WorkspaceError } from "../../provider.ts";
import { localFailure, remoteFailure } from "../failure.ts";
import { fetchRemote } from "../remote.ts";
import { commitOf } from "../repository.ts";
import { type Git, GitError, lines, withOptions } from "../run.ts";
import { drain, readerOf, streamGit } from "./bytes.ts";
import { type Bytes, damaged, type Manifest } from "./format.ts";

/** The failure for an export whose floor has gone from the remote. */
export function baseLost(floor: string): WorkspaceError {
  const advice = "push it to any branch from a clone that still has it";
  return new WorkspaceError("base_lost", `the saved work builds on commit ${floor}, which the remote lacks: ${advice}`);
}

/** Makes sure of the history that an export leaves out. A server may still give out a commit that no ref holds. */
export async function obtainFloor(git: Git, url: string, { floor, objectFormat }: Manifest): Promise<void> {
  if ((await git(["rev-parse", "--show-object-format"])) !== objectFormat) throw damaged("it is of another repository");
  if (floor === null || (await commitOf(git, floor)) !== null) return;
  await fetchRemote(git, url, [floor]).catch((error: unknown) => {
    const isRefused = error instanceof GitError && /not our ref|unadvertised object|find remote ref/.test(error.stderr);
    throw isRefused ? baseLost(floor) : remoteFailure(error, true);
  });
  if ((await commitOf(git, floor)) === null) throw baseLost(floor);
}

/**
 * Faults of form that git itself lets through in daily use. They are in many real histories, and can mislead nothing.
 * Whatever concerns paths, links between objects or `.gitmodules` stays an error.
 */
const tolerated = [
  "badDate",
  "badDateOverflow",
  "badEmail",
  "badName",
  "badTimezone",
  "missingEmail",
  "missingNameBeforeEmail",
  "missingSpaceBeforeDate",
  "missingSpaceBeforeEmail",
  "zeroPaddedDate",
  "zeroPaddedFilemode",
];

/** Adds an export's pack to a repository, with fsck. */
export async function takePack(git: Git, pack: Bytes): Promise<void> {
  const limited = withOptions(git, { env: { GIT_ALLOC_LIMIT: String(exportLimits.gitAllocationBytesMax) } });
  const strict = `--strict=${tolerated.map((fault) => `${fault}=ignore`).join()}`;
  await drain(streamGit(limited, ["index-pack", "--stdin", "--threads=1", strict], pack)).catch(refused("its pack"));
}

/** Turns git's refusal of part of an export into the export's fault, unless it is the disk's. */
export function refused(what: string): (error: unknown) => never {
  return (error) => {
    const failure = localFailure(error);
    throw failure instanceof GitError ? damaged(`git refuses ${what}`, error) : failure;
  };
}

/** The contents of blobs, as they are stored. What is not read of one is passed over. */
export async function* blobsOf<A extends { readonly id: string }>(
  git: Git,
  wanted: readonly A[],
): AsyncGenerator<{ readonly of: A; readonly size: number; readonly body: Bytes }> {
  const reader = readerOf(
    streamGit(git, ["cat-file", "--batch=%(objecttype) %(objectsize)"], lines(wanted.map(({ id }) => id))),
  );
  try {
    for (const of of wanted) {
      const [type, size] = (await reader.line()).split(" ");
      if (type !== "blob") throw damaged("a file's blob is missing");
      let left = Number(size);
      const body = async function* () {
        for await (const piece of reader.take(left)) {
          left -= piece.length;
          yield piece;
        }
      };
      yield { of, size: left, body: body() };
      await drain(reader.take(left + 1));
    }
  } finally {
    await reader.close();
  }
}
