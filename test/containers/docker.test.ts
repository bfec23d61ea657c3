import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import Docker from "dockerode";
import { beforeEach, describe, expect, inject, onTestFinished, test } from "vitest";
import { onlySocket } from "../../src/drivers/docker/engine.ts";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import type { ResourceCall } from "../../src/drivers/driver.ts";
import { resourceName } from "../../src/drivers/resource.ts";
import type { DriverProbe } from "../../src/testing/driver-probe.ts";
import { probeOf, reasonOf, scratch } from "../drivers/support/probe.ts";

const { socketPath, image } = inject("engine");
const docker = new Docker(onlySocket(socketPath));
const plainContainer = { Image: image, Cmd: ["sleep", "60"], StopSignal: "SIGKILL" };

let probe: DriverProbe;
const defaults = { image, network: "none" };
beforeEach(() => {
  probe = probeOf(dockerDriver({ socketPath, stateDirectory: scratch(), defaults }));
});

describe("containers", () => {
  test("get their limits, and no privilege", async () => {
    const spec = { cpus: 0.5, memoryBytes: 64 * 2 ** 20, pidsMax: 50 };
    const call = await probe.acquire(probe.request({ spec }));
    expect((await docker.getContainer(call().ref).inspect()).HostConfig).toMatchObject({
      NanoCpus: 500_000_000,
      Memory: spec.memoryBytes,
      PidsLimit: 50,
      NetworkMode: "none",
      Privileged: false,
      AutoRemove: false,
    });
  });

  test("a missing image is reported, and nothing is made", async () => {
    const request = probe.request({ spec: { image: "localhost/missing" } });
    expect(await reasonOf(probe.acquire(request))).toBe("image_missing");
    expect(await probe.list()).toEqual([]);
  });

  test.each([{ network: "mistyped" }, { network: "container:mistyped" }, { user: "mistyped" }, { user: "0:mistyped" }])(
    "%j is not found, and nothing is left",
    async (spec) => {
      expect(await reasonOf(probe.acquire(probe.request({ spec })))).toBe("not_found");
      expect(await probe.list()).toEqual([]);
    },
  );

  test("a mount whose source is missing is not found, and not made", async () => {
    const source = join(scratch(), "moved");
    const mounting = probeOf(dockerDriver({ socketPath, defaults, mounts: [{ source, target: "/cache" }] }));
    expect([await reasonOf(mounting.acquire()), existsSync(source)]).toEqual(["not_found", false]);
  });

  test("another tenant's is refused under each of its names", async () => {
    const request = probe.request();
    const call = await probe.acquire(request);
    for (const ref of [call().ref, call().ref.slice(0, 12), resourceName(request)]) {
      const foreign = call({ tenant: "other", ref });
      for (const method of ["stop", "resume", "destroy"] as const) {
        expect(await reasonOf(probe.driver[method](foreign))).toBe("invalid_spec");
      }
      expect(await reasonOf(probe.run(foreign, "true"))).toBe("invalid_spec");
    }
    expect(await probe.driver.inspect(call())).toBe("running");
  });

  test("a stranger with the lease's name is not adopted", async () => {
    const request = probe.request();
    const stranger = await docker.createContainer({ ...plainContainer, name: resourceName(request) });
    onTestFinished(() => stranger.remove({ force: true }));
    expect(await reasonOf(probe.acquire(request))).toBe("invalid_spec");
  });

  test("a registered container that a stop would remove is not stopped", async () => {
    const HostConfig = { AutoRemove: true, NetworkMode: "none" };
    const container = await docker.createContainer({ ...plainContainer, HostConfig });
    const call = { ...probe.request(), ref: container.id };
    onTestFinished(async () => {
      await probe.driver.destroy(call);
    });
    await container.start();
    expect(await reasonOf(probe.driver.stop(call))).toBe("invalid_spec");
    expect(await probe.driver.inspect(call)).toBe("running");
  });

  test("a paused container can be resumed or stopped", async () => {
    const call = await probe.acquire();
    await docker.getContainer(call().ref).pause();
    expect(await probe.driver.resume(call())).toBe("running");
    await docker.getContainer(call().ref).pause();
    expect(await probe.driver.stop(call())).toBe("stopped");
  });
});

describe("the bridge", () => {
  const family = "setsid sh -c 'sleep 601 &'; (env -i sleep 602 &); env -i setsid sleep 603 &";
  const sleepers = async (call: ResourceCall) => (await probe.run(call, "ps -o args")).stdout.match(/sleep 60\d/g);

  test("holds a conversation over stdio", async () => {
    const call = await probe.acquire();
    const { child, exited } = await probe.start(call(), 'while read -r line; do echo "heard $line"; done');
    for (const word of ["one", "two"]) {
      child.stdin.write(`${word}\n`);
      expect(String(await once(child.stdout, "data"))).toBe(`heard ${word}\n`);
    }
    child.stdin.end();
    expect(await exited).toEqual([0, null]);
  });

  test("loses none of a large output", async () => {
    const input = "0123456789abcdé\n".repeat(250_000);
    const { code, stdout } = await probe.run((await probe.acquire())(), "cat", { input });
    expect([code, stdout.length, stdout === input]).toEqual([0, input.length, true]);
  });

  test("gives the environment to the command alone", async () => {
    const call = await probe.acquire();
    const env = { NODE_OPTIONS: "--no-such-option", TOKEN: "a-secret-value" };
    expect((await probe.run(call(), 'echo "$NODE_OPTIONS $TOKEN"', { env })).stdout).toBe(
      "--no-such-option a-secret-value\n",
    );
    expect(JSON.stringify(await docker.getContainer(call().ref).inspect())).not.toContain(env.TOKEN);
  });

  test("passes TERM on, and the command's last words and exit code back", async () => {
    const call = await probe.acquire();
    const { child, exited } = await probe.start(call(), `trap 'echo bye; exit 3' TERM; ${family} echo up >&2; wait`);
    const output = text(child.stdout);
    await once(child.stderr, "data");
    child.kill("SIGTERM");
    expect([await exited, await output]).toEqual([[3, null], "bye\n"]);
    expect(await sleepers(call())).toBeNull();
  });

  test("takes the command's processes with it when it is killed, and no others", async () => {
    const call = await probe.acquire();
    const bystander = await probe.start(call(), "echo up; exec sleep 609");
    await once(bystander.child.stdout, "data");
    const { child } = await probe.start(call(), `trap '' TERM; ${family} echo up; wait`);
    await once(child.stdout, "data");
    expect(await sleepers(call())).toEqual(expect.arrayContaining(["sleep 601", "sleep 602", "sleep 603"]));
    child.kill("SIGKILL");
    await expect.poll(async () => new Set(await sleepers(call())), { timeout: 60_000 }).toEqual(new Set(["sleep 609"]));
  });

  test("leaves nothing running after the command's own end", async () => {
    const call = await probe.acquire();
    expect((await probe.run(call(), "setsid sleep 601 >/dev/null 2>&1 &")).code).toBe(0);
    expect(await sleepers(call())).toBeNull();
  });
});

describe("a workspace", () => {
  const identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"];
  const git = (cwd: string, ...args: string[]) => execFileSync("git", [...identity, ...args], { cwd, stdio: "pipe" });

  function makeWorktrees() {
    const repository = scratch();
    const [workspacePath, sibling] = [join(scratch(), "my work"), join(scratch(), "sibling")];
    git(repository, "init");
    git(repository, "commit", "--allow-empty", "-m", "First");
    git(repository, "worktree", "add", "-b", "work", workspacePath);
    git(repository, "worktree", "add", sibling);
    return { repository, workspacePath, sibling };
  }

  test("takes commits from inside, and keeps its repository's hooks, config and other worktrees safe", async () => {
    const { repository, workspacePath: cwd, sibling } = makeWorktrees();
    const call = await probe.acquire(probe.request({ workspacePath: cwd }));
    const commit = `echo hi > note && git add note && git ${identity.join(" ")} commit -qm Inside`;
    expect(await probe.run(call(), commit, { cwd })).toMatchObject({ code: 0, stderr: "" });
    expect(String(git(repository, "log", "-1", "--format=%s", "work"))).toBe("Inside\n");

    await probe.run(call(), `git worktree prune; git config a.b c; touch ${repository}/.git/hooks/new`, { cwd });
    expect(() => git(sibling, "status")).not.toThrow();
    expect(() => git(repository, "config", "a.b")).toThrow();
    expect(existsSync(join(repository, ".git/hooks/new"))).toBe(false);
  });

  test("whose owner the image lacks gets a home that lasts, and can commit", async () => {
    const cwd = scratch();
    git(cwd, "init");
    execFileSync("chown", ["-R", "4321:4321", cwd]);
    const call = await probe.acquire(probe.request({ workspacePath: cwd }));
    const commit = "git commit -q --allow-empty -m Inside && git log -1 --format=%an";
    expect(await probe.run(call(), `mkdir ~/.cache && id -u && ${commit}`, { cwd })).toEqual({
      code: 0,
      stdout: "4321\nMoorline\n",
      stderr: "",
    });
    await probe.driver.stop(call());
    const again = await probe.run(call(), `ls ~/.cache && git config --global user.name Own && ${commit}`, { cwd });
    expect(again.stdout).toBe("Own\n");
    expect((await probe.run(call(), "echo $HOME", { cwd, env: { HOME: "/" } })).stdout).toBe("/\n");
  });

  test.each(["stopped", "running"])("that has moved is not made again, and its %s container is kept", async (state) => {
    const [from, to] = [join(scratch(), "data"), join(scratch(), "data")];
    const cwd = join(from, "work");
    mkdirSync(cwd, { recursive: true });
    const call = await probe.acquire(probe.request({ workspacePath: cwd }));
    await probe.run(call(), "echo outside > /tmp/note; echo inside > note", { cwd });
    if (state === "stopped") await probe.driver.stop(call());

    renameSync(from, to);
    expect(await reasonOf(probe.driver.resume(call()))).toBe("workspace_moved");
    expect(await reasonOf(probe.run(call(), "true", { cwd: join(to, "work") }))).toBe("workspace_moved");
    expect([existsSync(from), await probe.driver.inspect(call())]).toEqual([false, state]);
    expect(await probe.driver.stop(call())).toBe("stopped");

    renameSync(to, from);
    expect(await probe.driver.resume(call())).toBe("running");
    expect((await probe.run(call(), "cat /tmp/note note", { cwd })).stdout).toBe("outside\ninside\n");
  });

  test("that was made afresh is mounted afresh in a warm container, which is otherwise left running", async () => {
    const { repository, workspacePath: cwd } = makeWorktrees();
    const call = await probe.acquire(probe.request({ workspacePath: cwd }));
    const startedAt = async () => (await docker.getContainer(call().ref).inspect()).State.StartedAt;
    const before = await startedAt();
    expect([await probe.driver.resume(call()), await startedAt()]).toEqual(["running", before]);

    git(repository, "worktree", "remove", cwd);
    git(repository, "worktree", "add", cwd, "work");
    expect(await probe.driver.resume(call({ generation: 2 }))).toBe("running");
    expect((await probe.run(call({ generation: 2 }), "touch note && git status -s", { cwd })).stdout).toBe("?? note\n");
    expect(existsSync(join(cwd, "note"))).toBe(true);
  });

  test("cannot have another repository mounted by rewriting its .git", async () => {
    const [{ workspacePath }, other] = [makeWorktrees(), makeWorktrees()];
    writeFileSync(join(workspacePath, ".git"), `gitdir: ${other.repository}/.git/worktrees/sibling\n`);
    const call = await probe.acquire(probe.request({ workspacePath }));
    const { Mounts } = await docker.getContainer(call().ref).inspect();
    expect(Mounts.map(({ Source }) => Source)).toEqual([workspacePath]);
  });

  test("that the container was not made with is refused", async () => {
    const call = await probe.acquire();
    expect(await reasonOf(probe.run(call(), "true", { cwd: scratch() }))).toBe("invalid_spec");
  });
});
