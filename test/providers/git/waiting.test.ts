import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { git, makeProject, type Project, sh } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { failure, reservationOf, workspaceOf } from "./workspace.ts";

afterEach(() => vi.unstubAllEnvs());

/** A remote that never answers. `call` gives the next caller, whose socket closes when its git ends. */
async function silentRemote() {
  const server = createServer((socket) => {
    socket.on("error", () => {}).resume();
    onTestFinished(() => void socket.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  return {
    url: `git://127.0.0.1:${(server.address() as AddressInfo).port}/app.git`,
    call: () =>
      new Promise<{ ended: Promise<unknown> }>((resolve) => {
        server.once("connection", (socket: Socket) =>
          resolve({ ended: new Promise((end) => socket.on("close", end)) }),
        );
      }),
  };
}

/** Another process that prepares the project's workspace from `url`, with an hour to do it. */
function preparer({ root }: Project, url: string, wrapper: readonly string[] = []) {
  const worker = join(import.meta.dirname, "../workers/ask.ts");
  const [program, ...args] = [...wrapper, process.execPath, worker, join(root, "data"), "prepare", url];
  const child = spawn(program, args, { stdio: "ignore" });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

test("git ends when the process that started it is killed", async () => {
  const { url, call } = await silentRemote();
  const child = preparer(makeProject(), url);
  const { ended } = await call();
  child.kill("SIGKILL");
  await expect(ended).resolves.toBeDefined();
});

test("git ends at the deadline, though the signal never aborts and its helper ignores TERM", async () => {
  const project = makeProject();
  vi.stubEnv("GIT_SSH_VARIANT", "simple");
  vi.stubEnv("GIT_SSH_COMMAND", "trap '' TERM; sleep 1000; :");
  const reserved = reservationOf(project, { source: sourceOf("git@forge.invalid:app.git") });
  // The answer waits for every process that holds git's output.
  await expect(reserved.create({ deadline: Date.now() + 1500 })).rejects.toMatchObject(failure("deadline_exceeded"));
});

test("a holder in another pid namespace keeps its lock while it lives, and no longer", async () => {
  const project = makeProject();
  const { url, call } = await silentRemote();
  const container = preparer(project, url, ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]);
  await call();
  // Its pid is 1, which is alive in every namespace.
  const tickets = () => readdirSync(join(project.root, "data/locks"), { recursive: true });
  const held = tickets();
  const waiting = reservationOf(project).create({}, AbortSignal.timeout(500));
  await expect(waiting).rejects.toMatchObject({ name: "TimeoutError" });
  expect(tickets()).toEqual(held);

  container.kill("SIGKILL");
  expect(sh((await workspaceOf(project)).path, "cat a.txt")).toBe("one");
});

test("a contender in another pid namespace does not rob a holder whose pid it cannot see", async () => {
  const project = makeProject();
  const { url, call } = await silentRemote();
  const giveUp = new AbortController();
  const holding = reservationOf(project, { source: sourceOf(url) })
    .create({}, giveUp.signal)
    .catch(() => "aborted");
  await call();
  const index = join(import.meta.dirname, "workspace.ts");
  const script = `const { reservationOf } = await import(${JSON.stringify(index)});
    await reservationOf(${JSON.stringify(project)}).create({ deadline: Date.now() + 1000 }).catch((it) => console.log(it.reason))`;
  const contender = spawn("unshare", [
    "--pid",
    "--fork",
    "--mount-proc",
    process.execPath,
    "--input-type=module",
    "-e",
    script,
  ]);
  const said = (await contender.stdout.toArray()).join("");
  giveUp.abort();
  expect([said, await holding]).toEqual(["deadline_exceeded\n", "aborted"]);
});

test.for(["inspect", "remove"] as const)("%s holds up nothing else while it waits for a remote", async (operation) => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  const { url, call } = await silentRemote();
  git(project.repository, "remote", "set-url", "origin", url);
  const giveUp = new AbortController();
  const waiting = workspace[operation]({ expectedHead: workspace.baseCommit }, giveUp.signal).catch(() => "aborted");
  const { ended } = await call();

  await workspace.reuse({ run: "run_1" });
  await workspace.finalize({ run: "run_1" });
  git(project.repository, "remote", "set-url", "origin", project.origin);
  await workspaceOf(project, { workspace: "ws_2" });
  await workspaceOf(project, { workspace: "ws_3", source: sourceOf(`file://${project.origin}`) });
  giveUp.abort();
  await ended;
  expect(await waiting).toBe("aborted");
});

test("a run that comes during a removal's last look keeps its checkout", async () => {
  const project = makeProject();
  const workspace = await workspaceOf(project);
  sh(project.root, "mkfifo asked answer");
  git(project.repository, "remote", "set-url", "origin", "git@forge.invalid:app.git");
  vi.stubEnv("GIT_SSH_VARIANT", "simple");
  vi.stubEnv("GIT_SSH_COMMAND", `cd "${project.root}"; echo > asked; cat answer; git upload-pack origin.git; :`);
  const removal = workspace.remove({ expectedHead: workspace.baseCommit }).catch((error: unknown) => error);
  await once(spawn("cat", ["asked"], { cwd: project.root }), "exit");
  await workspace.reuse({ run: "run_1" });
  sh(project.root, ": > answer");
  expect(await removal).toMatchObject(failure("context_changed"));
  expect(sh(workspace.path, "cat a.txt")).toBe("one");
});
