import { expect, type TestContext } from "vitest";
import type { Explanation, Status } from "../../src/index.ts";
import { freshDatabase } from "../support/database.ts";
import { sh } from "../support/git.ts";
import { eventually, openShell, type Shell } from "./program.ts";

type Workspace = Explanation<"workspace">;

export const commitAll = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm Work";
export const push = `${commitAll} && git push -q origin HEAD`;

/** A shell with a supervisor, a repository `seed` that has one commit, and its bare copy `app.git`. */
export async function withRemote(context: TestContext, flags = "") {
  const shell = openShell(context, { MOORLINE_DATABASE_URL: await freshDatabase(), no_proxy: "127.0.0.1" });
  shell.env.GIT_CONFIG_GLOBAL = `${shell.cwd}/gitconfig`;
  sh(shell.cwd, "git init -q seed; git -C seed commit -q --allow-empty -m First; git clone -q --bare seed app.git");
  const supervisor = await shell.serve(flags);
  const start = (script: string, more = "--wait", repository = `file://${shell.cwd}/app.git`) =>
    `moorline run --task t --repo ${repository} --cooldown 0s ${more} -- sh -c '${script}'`;
  return { shell, supervisor, start };
}

/** The workspace of task `t`. */
export async function workspaceOf(shell: Shell): Promise<Workspace> {
  const { workspaceId } = await shell.json<Explanation<"task">>("explain task t");
  return shell.json(`explain workspace ${workspaceId}`);
}

export function stuckWorkspace(shell: Shell): Promise<Workspace> {
  return eventually(async () => {
    const found = await workspaceOf(shell);
    expect(found.wait?.stuck).toBe(true);
    return found;
  });
}

/** Waits for the workspace to be removed, which must leave nothing stuck. */
export async function expectRemoved(shell: Shell, id: string): Promise<void> {
  await eventually(async () =>
    expect(await shell.json(`explain workspace ${id}`)).toMatchObject({ status: "removed" }),
  );
  expect((await shell.json<Status>("status")).stuck).toEqual([]);
}
