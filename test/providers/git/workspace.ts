import { join } from "node:path";
import { gitProvider } from "../../../src/providers/git/index.ts";
import type { PrepareRequest, RemoveRequest } from "../../../src/providers/provider.ts";
import type { Project } from "../../support/git.ts";
import { request, sourceOf } from "../requests.ts";

type Changes = Partial<Omit<PrepareRequest, "binding">>;

const { signal: never } = new AbortController();

/** What a provider's failure must match. */
export const failure = (workspaceFailureReason: string) => ({ workspaceFailureReason });

/** The requests about one workspace. Every call goes to a new provider, which knows only what is on disk. */
function requestsTo(directory: string, changes: Changes, binding: string) {
  const provider = () => gitProvider({ directory });
  const bound = () => ({ ...request(changes), binding });
  const prepare = (more: Changes = {}, signal = never) => provider().prepare({ ...bound(), ...more }, signal);
  const inspect = (more: Partial<RemoveRequest> = {}, signal = never) =>
    provider().inspect({ ...bound(), ...more }, signal);
  return {
    prepare,
    inspect,
    create: (more: Changes = {}, signal = never) => provider().prepare({ ...bound(), ...more, binding: null }, signal),
    reuse: (more: Changes = {}) => prepare({ intent: "existing", ...more }),
    reopen: () => prepare({ intent: "existing", generation: 2 }),
    finalize: (more: Changes = {}) => provider().finalize?.({ ...bound(), ...more }, never),
    reclaim: (more: Changes = {}) => provider().reclaim!({ ...bound(), ...more }, never),
    diff: () => provider().diff!(bound(), never),
    discard: () => provider().remove({ ...bound(), expectedHead: "", discard: true }, never),
    async remove(more: Partial<RemoveRequest> = {}, signal = never) {
      const expectedHead = more.expectedHead ?? (await inspect(more)).head;
      return provider().remove({ ...bound(), expectedHead, ...more }, signal);
    },
  };
}

/** A workspace of the project that has not been prepared, and so has no binding. */
export function reservationOf({ root, repository }: Project, changes: Changes = {}) {
  return requestsTo(join(root, "data"), { source: sourceOf(repository), ...changes }, "");
}

/** Prepares a workspace of the project. `under` gives it as a provider with another directory sees it. */
export async function workspaceOf(project: Project, changes: Changes = {}) {
  const prepared = await reservationOf(project, changes).create();
  const under = (directory: string) =>
    requestsTo(directory, { source: sourceOf(project.repository), ...changes }, prepared.binding);
  return { ...prepared, path: prepared.path ?? "", under, ...under(join(project.root, "data")) };
}
