import Docker from "dockerode";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { onlySocket } from "../../src/drivers/docker/engine.ts";
import { dockerDriver } from "../../src/drivers/docker/index.ts";
import { printed } from "../../src/testing/exec-probe.ts";
import { probeOf, scratch } from "../drivers/support/probe.ts";
import { testStreams } from "../drivers/support/streams.ts";
import { Forwarder } from "./forward.ts";

const { socketPath, image, nodeImage } = inject("engine");
const docker = new Docker(onlySocket(socketPath));
const defaults = { image, network: "none" };

describe("an engine over TCP", () => {
  testStreams(async () => {
    const door = await new Forwarder({ path: socketPath }).listen();
    onTestFinished(() => door.close());
    return {
      probe: probeOf(dockerDriver({ remote: { url: `tcp://127.0.0.1:${door.port}` }, defaults })),
      cut: () => door.cut(),
      silence: () => door.silence(),
      down: () => door.close(),
      up: () => door.listen(),
    };
  });
});

describe("the remote way", () => {
  const remote = () => probeOf(dockerDriver({ socketPath, remote: true, defaults }));

  test("is not local, launches nothing and mounts nothing of the node's", async () => {
    const probe = remote();
    expect([probe.driver.local, "launch" in probe.driver, dockerDriver().local]).toEqual([false, false, true]);
    const call = await probe.acquire(probe.request({ workspacePath: scratch() }));
    expect((await docker.getContainer(call().ref).inspect()).Mounts).toEqual([]);
  });

  test.each([
    ["root", "/root"],
    ["agent", "/home/agent"],
    ["4321:4321", "/tmp/moorline-home"],
  ])("starts the user %s in %s, where Node and git work", async (user, home) => {
    const probe = remote();
    const call = await probe.acquire(probe.request({ spec: { image: nodeImage, user } }));
    const git = "git -c user.name=A -c user.email=a@example.com";
    const work = `git init -q a && ${git} -C a commit -q --allow-empty -m First && git clone -q "file://$PWD/a" b`;
    const script = `${work} && git -C b push -q origin HEAD:other && node -p 'process.cwd() + " " + process.env.HOME'`;
    expect(await printed(probe, call(), script)).toBe(`${home} ${home}\n`);
  });

  test("leaves none of its own processes behind an exec", async () => {
    const probe = remote();
    const call = await probe.acquire();
    expect(await printed(probe, call(), "echo ran")).toBe("ran\n");
    const processes = async () => (await docker.getContainer(call().ref).top()).Processes.length;
    // The container's first process, and its sleep.
    await expect.poll(processes, { timeout: 60_000, interval: 500 }).toBe(2);
  });
});
