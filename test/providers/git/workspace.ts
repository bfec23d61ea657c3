import { join } from "node:path";
import { gitProvider } from "../../../src/providers/git/index.ts";
import type { PrepareRequest, RemoveRequest } from "../../../src/providers/provider.ts";
import type { Project } from "../../support/git.ts";
import { request, sourceOf } from "../requests.ts";

type Changes = Partial<Omit<PrepareRequest, "binding">>;

const { signal } = new AbortController();

/** Prepares a workspace of the project. Every call goes to a new provider, which knows only what is on disk. */
export async function workspaceOf({ root, repository }: Project, changes: Changes = {}) {
  const provider = () => gitProvider({ directory: join(root, "data") });
  const base = request({ source: sourceOf(repository), ...changes });
  const prepared = await provider().prepare({ ...base, binding: null }, signal);
  const bound = { ...base, binding: prepared.binding };
  const inspect = (more: Partial<RemoveRequest> = {}) => provider().inspect({ ...bound, ...more }, signal);
  return {
    ...prepared,
    path: prepared.path ?? "",
    inspect,
    finalize: () => provider().finalize?.(bound, signal),
    prepare: (more: Changes = {}) => provider().prepare({ ...bound, ...more }, signal),
    reopen: () => provider().prepare({ ...bound, intent: "existing", generation: 2 }, signal),
    async remove(more: Partial<RemoveRequest> = {}) {
      const expectedHead = more.expectedHead ?? (await inspect(more)).head;
      return provider().remove({ ...bound, expectedHead, ...more }, signal);
    },
  };
}
