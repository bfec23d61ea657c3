import { join, resolve } from "node:path";
import Docker from "dockerode";
import { describe, expect, inject, test } from "vitest";
import { onlySocket } from "../../../src/drivers/docker/engine.ts";
import { dockerDriver } from "../../../src/drivers/docker/index.ts";
import { labelKeys } from "../../../src/drivers/driver.ts";
import { expectOrphansSwept } from "../../drivers/support/orphans.ts";
import { inLockstep } from "../../recovery/lockstep.ts";
import { eventually, type Scene, type Start } from "../../recovery/scene.ts";
import { exampleAgent } from "../../runner/rig.ts";
import { git, sh } from "../../support/git.ts";
import { withLibraries } from "../images.ts";

const { socketPath, image } = inject("engine");
const engine = new Docker(onlySocket(socketPath));
const docker = { socketPath, defaults: { image, network: "none" } };

// The image has no Node, so the example agent and this machine's Node are mounted.
const project = ["src", "node_modules", "package.json"].map((name) => join(import.meta.dirname, "../../..", name));
const borrowed = [...project, ...(await withLibraries(process.execPath))].map((path) => resolve(path));
const mounts = [...new Set(borrowed)].map((path) => ({ source: path, target: path, readOnly: true }));

const inContainer = ({ name }: Scene, start: Start = {}): Start => ({
  leases: [{ driver: "docker", policy: "reuse_by_workspace", environment: name }],
  ...start,
});

async function settles(scene: Scene, runId: string, resource: string): Promise<void> {
  await eventually(async () => (await scene.run(runId)).leases[0]?.resource === resource);
}

async function containersOf(scene: Scene, runId: string): Promise<string[]> {
  const label = (await scene.run(runId)).leases.map(({ id }) => `${labelKeys.lease}=${id}`);
  expect(label).toHaveLength(1);
  return (await engine.listContainers({ all: true, filters: { label } })).map(({ State }) => State);
}

async function defineSource({ moorline, name, directory }: Scene): Promise<string> {
  sh(directory, "git init -q repository; git -C repository commit -q --allow-empty -m First");
  await moorline.sources.define({ sourceId: name, repository: join(directory, "repository") });
  return name;
}

describe("a managed run in a container", () => {
  const story = inLockstep({ docker: { ...docker, mounts } });

  story("commits to its workspace from inside", async (scene) => {
    const commit = "git add note && git -c user.name=Test -c user.email=test@example.com commit -qm Inside";
    const start = inContainer(scene, { sourceId: await defineSource(scene), disposition: "destroy" });
    const run = await scene.ended(await scene.shell(`test ! -e /usr/bin/env && echo hi > note && ${commit}`, start));
    expect([run.status, await scene.log(run.id)]).toEqual(["succeeded", ""]);
    await settles(scene, run.id, "destroyed");
    expect(git(run.workspacePath!, "log", "-1", "--format=%s")).toBe("Inside");
    expect(await containersOf(scene, run.id)).toEqual([]);
  });

  story("can be an ACP agent, which stays warm there until its lease ends", async (scene) => {
    const command = [...exampleAgent, "--sessions", "/tmp/sessions"];
    const start = inContainer(scene, { command, sourceId: await defineSource(scene), disposition: "keep_running" });
    const a = await scene.ended(await scene.start({ ...start, acp: { prompt: "write note hi\npid" } }));
    const b = await scene.ended(await scene.start({ ...start, acp: { prompt: "pid" } }));
    expect([a, b]).toMatchObject([{ status: "succeeded" }, { status: "succeeded", handedOverFrom: a.id }]);
    expect(await scene.log(a.id)).toBe(`wrote note\n${await scene.log(b.id)}`);
    expect(git(a.workspacePath!, "status", "--short")).toBe("?? note");
    const { Processes } = await engine.getContainer(b.leases[0]!.ref!).top();
    expect(JSON.stringify(Processes)).toContain("agent.ts");

    await scene.moorline.discard({ kind: "lease", id: b.leases[0]!.id });
    await settles(scene, b.id, "destroyed");
    await scene.leavesNothing(b.id);
  });

  story("is ended there by a cancel, before the container is stopped", async (scene) => {
    const id = await scene.shell("trap '' TERM; setsid sleep 601 & echo working; wait", inContainer(scene));
    await scene.logged(id, "working");
    const container = engine.getContainer((await scene.run(id)).leases[0]!.ref!);
    const hasSleeper = async () => JSON.stringify((await container.top()).Processes).includes("sleep 601");
    expect(await hasSleeper()).toBe(true);

    const stopping = scene.site.trap(scene.name, "before stop");
    await scene.moorline.runs.cancel(id);
    const release = await stopping;
    await eventually(async () => !(await hasSleeper()));
    release();
    expect(await scene.ended(id)).toMatchObject({ status: "cancelled", hold: null });
    await settles(scene, id, "stopped");
  });

  story("with a missing image fails once, says why and leaves nothing", async (scene) => {
    const leases = [{ driver: "docker", spec: { image: "localhost/missing" } }];
    const run = await scene.ended(await scene.shell("true", { leases, retries: 2 }));
    expect(run).toMatchObject({ reason: "image_missing", detail: expect.stringContaining("pull or build it") });
    const { items: journal } = await scene.moorline.journal({ kind: "lease", id: run.leases[0]!.id });
    expect(journal.filter(({ event }) => event.startsWith("acquire"))).toHaveLength(1);
    expect((await scene.task()).runs).toHaveLength(1);
    expect(await containersOf(scene, run.id)).toEqual([]);
  });
});

describe("a container is stopped, resumed with its files and destroyed", () => {
  const story = inLockstep({ docker });

  async function liveAndDie(scene: Scene, waitOutStop: boolean): Promise<void> {
    const a = await scene.ended(await scene.shell("echo once >> /tmp/note", inContainer(scene)));
    await settles(scene, a.id, "stopped");
    expect(await containersOf(scene, a.id)).toEqual(["exited"]);
    // A stop that went unanswered keeps the container from being reused until that call's deadline.
    if (waitOutStop) await scene.site.kit.advance("5 minutes");

    const b = await scene.ended(await scene.shell("cat /tmp/note", inContainer(scene, { disposition: "destroy" })));
    expect(b).toMatchObject({ status: "succeeded", stateLost: false, leases: [{ ref: a.leases[0]?.ref }] });
    expect(await scene.log(b.id)).toBe("once\n");
    await settles(scene, b.id, "destroyed");
    expect(await containersOf(scene, b.id)).toEqual([]);
  }

  // The next supervisor repeats the call. A crash before one shows the engine nothing new, and the path runner has those.
  for (const call of ["acquire", "launch", "stop", "resume", "destroy"]) {
    story(`through kill -9 of the supervisor after ${call}`, async (scene, node) => {
      const crash = scene.site.trap(scene.name, `after ${call}`).then(node.stop).then(node.start);
      await Promise.all([liveAndDie(scene, call === "stop"), crash]);
    });
  }
});

test("gc sweeps orphaned containers", () => expectOrphansSwept(dockerDriver(docker)));
