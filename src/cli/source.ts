import { basename } from "node:path";
import { digest } from "../machines/core/digest.ts";
import type { RepositorySettings } from "../providers/git/source.ts";
import { failure } from "./failure.ts";
import type { Invocation } from "./invocation.ts";

/** A source, with the settings that it is to keep. */
interface Chosen {
  readonly sourceId: string;
  readonly repository: string;
}

/**
 * The source for a repository. Each base has its own, as a source's base cannot change under its workspaces. A task
 * stays with the one that it has, by whatever way its repository is reached, and is refused a second checkout.
 */
export async function sourceFor(
  cli: Pick<Invocation, "client" | "isLocal">,
  { repository, baseRef }: RepositorySettings,
  task: { readonly id: string; readonly workspaceId: string | null } | null,
): Promise<Chosen> {
  const base = baseRef?.trim() || null;
  const workspace = task?.workspaceId ? await cli.client.find("workspace", task.workspaceId) : null;
  if (task !== null && workspace !== null && workspace.status !== "retired") {
    const source = await cli.client.explain("source", workspace.sourceId);
    const isSame = await isSameRepository(cli, source.repository, repository, workspace);
    const isMade = workspace.path !== null;
    // A base that was refused must not stick to the task.
    const hasBase = base === (source.baseRef?.trim() || null) || (base === null && (isMade || !workspace.failure));
    if (isSame && hasBase) return { sourceId: source.id, repository: source.repository };
    if (workspace.heldBy.length > 0 || (isMade && workspace.status !== "removed")) {
      const has = `task ${task.id} has a checkout of ${source.repository}`;
      throw failure(
        isSame
          ? `${has} from ${source.baseRef?.trim() || "its default branch"}; leave out --base, or use another task`
          : `${has}; give that as --repo, or use another task. If it has moved, run git worktree repair in it first`,
      );
    }
  }
  const name = basename(repository, ".git").replaceAll(/[^\w.]+/g, "_");
  return { sourceId: `${name.slice(0, 40)}-${digest([repository, baseRef?.trim() ?? null]).slice(0, 8)}`, repository };
}

async function isSameRepository(
  { isLocal }: Pick<Invocation, "isLocal">,
  known: string,
  given: string,
  workspace: { readonly id: string; readonly path: string | null },
): Promise<boolean> {
  if (known === given) return true;
  const [{ identityOf }, { exists, namesIn }] = await Promise.all([
    import("../providers/git/identity.ts"),
    import("../disk.ts"),
  ]);
  const [old, current, own] = await Promise.all(
    [known, given, workspace.path ?? ""].map((repository) => identityOf(repository, isLocal)),
  );
  if (!current) return false;
  if (current.id === old?.id || current.id === own?.id) return true;
  // The project moved with our directory in it, and the provider will mend the links.
  if (old || current.commonDir === null || workspace.path === null || (await exists(workspace.path))) return false;
  return (await namesIn(`${current.commonDir}/worktrees`)).some((name) => name.includes(`-${workspace.id}-`));
}
