import { resolve } from "node:path";
import type { Provider } from "../provider.ts";
import { admit } from "./storage/admit.ts";
import { diff } from "./storage/diff.ts";
import { discard } from "./storage/discard.ts";
import { finalize } from "./storage/finalize.ts";
import { forget } from "./storage/forget.ts";
import { inspect } from "./storage/inspect.ts";
import { prepare } from "./storage/prepare.ts";
import { reclaim } from "./storage/reclaim.ts";
import { recordIn } from "./storage/record.ts";
import { remove } from "./storage/remove.ts";

/** Settings of the git provider. */
interface GitProviderOptions {
  /** Where checkouts, clones of remote repositories and our records are kept. Processes on one machine may share it. */
  readonly directory: string;
}

/** Checkouts as git worktrees on this machine, of local repositories or remote URLs. */
export function gitProvider(options: GitProviderOptions): Provider {
  const directory = resolve(options.directory);
  return {
    name: "git",
    contract: {
      modes: ["shared_workspace", "isolated_workspace"],
      strategies: ["project_primary", "git_worktree"],
      finalize: true,
      pullRequestHints: true,
      ancestry: true,
      local: true,
      reclaim: true,
      diff: true,
    },
    prepare: (request, signal) =>
      admit(directory, request, signal, ({ slot, term, inTurn }) =>
        inTurn((stored) => prepare(slot, stored, request, term)),
      ),
    // It asks remotes, so it holds up no other request while it looks.
    inspect: (request, signal) =>
      admit(directory, request, signal, async ({ slot, term, inTurn }) =>
        inspect(slot, recordIn(await inTurn(async (stored) => stored)), request, term.signal),
      ),
    finalize: (request, signal) =>
      admit(directory, request, signal, ({ term, inTurn }) =>
        inTurn((stored) => finalize(recordIn(stored), request, term.signal)),
      ),
    remove: (request, signal) =>
      admit(directory, request, signal, (admission) => (request.discard ? discard : remove)(admission, request)),
    reclaim: (request, signal) =>
      admit(directory, request, signal, ({ slot, term, inTurn }) =>
        inTurn((stored) => reclaim(slot, recordIn(stored), request, term)),
      ),
    forget: ({ tenant }) => forget(directory, tenant),
    diff: (request, signal) =>
      admit(directory, request, signal, async ({ slot, term, inTurn }) =>
        diff(slot, recordIn(await inTurn(async (stored) => stored)), term.signal),
      ),
  };
}
