import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { join } from "node:path";
import { expect, type TestContext, test } from "vitest";
import type { Explanation } from "../../src/index.ts";
import { commit, sh, write } from "../support/git.ts";
import { expectRemoved, stuckWorkspace, withRemote, workspaceOf } from "./checkouts.ts";
import { eventually, kill, type Shell } from "./program.ts";

async function listen(server: Server, { onTestFinished }: TestContext): Promise<string> {
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return `127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** A remote that never answers. A caller's socket closes when its git ends. */
async function silentRemote(context: TestContext) {
  const callers = new Set<Socket>();
  const server = createServer((socket) => {
    callers.add(socket.resume());
    socket.on("error", () => {}).on("close", () => callers.delete(socket));
  });
  return { callers, url: `git://${await listen(server, context)}/app.git` };
}

/** Much quicker than a program for each command. */
async function post(shell: Shell, command: string, input: object): Promise<{ runId: string }> {
  const { url, token } = shell.connection();
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const response = await fetch(`${url}/api/${command}`, { method: "POST", headers, body: JSON.stringify(input) });
  expect(response.status).toBe(200);
  return (await response.json()) as { runId: string };
}

test("a run says why its remote cannot be used, and does not say that a retry may succeed", async (context) => {
  const { shell } = await withRemote(context);
  write(shell.cwd, { gitconfig: '[credential]\nhelper = "!echo username=me; echo password=made-up; :"\n' });
  const forge = createHttpServer(({ url }, response) =>
    response.writeHead(url?.startsWith("/private") ? 401 : 404, { "www-authenticate": "Basic" }).end(),
  );
  const address = await listen(forge, context);
  for (const [sourceId, said] of [
    ["mistyped", /no such repository/],
    ["private", /refused its login/],
  ] as const) {
    await post(shell, "sources/define", { sourceId, repository: `http://${address}/${sourceId}.git` });
    const { code, stderr } = await shell.run(`moorline run --task ${sourceId} --source ${sourceId} --wait -- true`);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringMatching(said) });
    expect(stderr).not.toContain("may succeed");
  }
});

test("a checkout that fails half-way says why, can be discarded, and is made once its filter works", async (context) => {
  const { shell, start } = await withRemote(context);
  const filter = `smudge = test -e ${shell.cwd}/available && cat\nclean = cat\nrequired`;
  write(shell.cwd, { gitconfig: `[filter "store"]\n${filter}\n` });
  commit(join(shell.cwd, "seed"), { ".gitattributes": "large filter=store\n", large: "stored\n" });
  const [run] = /run_\w+/.exec(await shell.text(start("true", "", "seed")))!;
  const { id, wait } = await stuckWorkspace(shell);
  expect(wait?.reason).toContain("a git filter");

  await shell.text(`moorline cancel ${run}`);
  await shell.text(`moorline discard workspace ${id}`);
  await expectRemoved(shell, id);
  expect(sh(shell.cwd, "git -C seed worktree list; git -C seed branch")).not.toContain("ws_");
  sh(shell.cwd, "touch available");
  expect(await shell.text(start("cat large", "--wait", "seed"))).toBe("stored\n");
});

test("a discard ends a workspace whose remote never answers, and its git", async (context) => {
  const { shell } = await withRemote(context);
  const { url, callers } = await silentRemote(context);
  await post(shell, "sources/define", { sourceId: "silent", repository: url });
  const { runId } = await post(shell, "runs/start", { taskId: "t", sourceId: "silent" });
  await eventually(() => expect(callers.size).toBe(1));
  await shell.text(`moorline cancel ${runId}`);
  const { id } = await workspaceOf(shell);
  await shell.text(`moorline discard workspace ${id}`);
  await expectRemoved(shell, id);
  await eventually(() => expect(callers.size).toBe(0));
});

test("64 runs on a remote that never answers hold up no other tenant, and no git outlives kill -9", async (context) => {
  const { shell, supervisor, start } = await withRemote(context);
  const { url, callers } = await silentRemote(context);
  await post(shell, "sources/define", { sourceId: "silent", repository: url });
  for (let n = 0; n < 64; n++) await post(shell, "runs/start", { taskId: `t${n}`, sourceId: "silent" });
  await eventually(() => expect(callers.size).toBeGreaterThan(0));

  expect(await shell.text(start("echo served", "--wait --tenant other"))).toBe("served\n");
  expect((await shell.json<Explanation<"task">>("explain task t63")).runs).toMatchObject([{ status: "queued" }]);
  expect(callers.size).toBeGreaterThan(0);
  await kill(supervisor, "SIGKILL");
  await eventually(() => expect(callers.size).toBe(0));
});
