import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { diskFaultOf } from "../../src/causes.ts";
import { liveness } from "../../src/process/identity.ts";
import { runners } from "../../src/runner/client/index.ts";
import { transcriptPath } from "../../src/runner/transcript/file.ts";
import { eventsOn } from "../../src/runner/transcript/reading.ts";
import { Disk } from "../recovery/machine.ts";
import { eventually, gone, signal, test as withRig } from "./rig.ts";

const test = withRig.extend<{ mount: (path: string) => Disk }>({
  // It names the rig, so that it is unmounted before the rig is removed.
  mount: async ({ rig: _rig }, use) => {
    const disks: Disk[] = [];
    await use((path) => disks[disks.push(new Disk(path)) - 1]!);
    for (const disk of disks) disk.unmount();
  },
});

const stateDisk = (rig: { directory: string }) => join(rig.directory, "..");
const waitFor = (name: string) => `until [ -e ${name} ]; do sleep 0.02; done`;

describe.concurrent("a runner on a disk that refuses writes", () => {
  test("stays to tell its exit to any node, and writes it when it can", async ({ rig, mount }) => {
    const disk = mount(stateDisk(rig));
    const turn = rig.shell(`echo started; ${waitFor("go")}; exit 7`);
    const runner = await rig.start(turn);
    await rig.logged("started");
    disk.fill();
    writeFileSync(join(rig.cwd, "go"), "");
    expect((await rig.ended(runner)).exit).toMatchObject({ reason: "exited", code: 7 });

    expect(await runners.examine(runner, "a")).toMatchObject({ runner: "alive", exit: null });
    await runners.begin(runner, turn, signal);
    expect((await rig.ended(runner)).exit.code).toBe(7);
    disk.free();
    await gone(runner.process);
    expect((await runners.examine(runner, "a")).exit?.code).toBe(7);
    expect(rig.log()).toBe("started\n");
  });

  test("can be cancelled", async ({ rig, mount }) => {
    const disk = mount(stateDisk(rig));
    const runner = await rig.start(rig.shell("echo started; sleep 600"));
    await rig.logged("started");
    disk.remount("ro");
    expect(await runners.terminate(runner, "a", signal)).toEqual({ survivors: [] });
    expect(await runners.examine(runner, "a")).toMatchObject({ runner: "dead", processes: "dead" });
  });

  test("says in the log where output was lost, and how much", async ({ rig, mount }) => {
    const disk = mount(join(rig.root, "logs"));
    disk.fill();
    // More than a pipe holds, so the runner has read some of it by the time that the command goes on.
    const runner = await rig.start(rig.shell(`head -c 1000000 /dev/zero; touch printed; ${waitFor("go")}; echo after`));
    await eventually(() => existsSync(join(rig.cwd, "printed")));
    disk.free();
    writeFileSync(join(rig.cwd, "go"), "");
    await rig.ended(runner);
    const [, lost, kept = ""] = /^\[moorline\] (\d+) bytes .*\(ENOSPC\)\.\n([^]*)after\n$/.exec(rig.log()) ?? [];
    expect(Number(lost) + kept.length).toBe(1_000_000);

    const events = readFileSync(transcriptPath(rig.logPath()), "utf8").split("\n").flatMap(eventsOn);
    expect(events[0]).toMatchObject({ type: "note", text: expect.stringMatching(/^\d+ bytes .* lost .*\(ENOSPC\)/) });
    expect(events.at(-1)).toMatchObject({ type: "output", text: expect.stringMatching(/after\n$/) });
  });

  test("starts no agent that it cannot record, and names the cause", async ({ rig, mount }) => {
    const disk = mount(stateDisk(rig));
    disk.fill();
    expect(await rig.spawn().catch(diskFaultOf)).toBe("disk_full");
    expect(existsSync(rig.directory)).toBe(false);
    disk.remount("ro");
    expect(await rig.spawn().catch(diskFaultOf)).toBe("read_only");
    disk.remount("rw");
    disk.free();

    const runner = await rig.spawn();
    const turn = rig.shell("echo started");
    disk.fill();
    expect(await runners.begin(runner, turn, signal).catch(diskFaultOf)).toBe("disk_full");
    expect([liveness(runner.process), rig.log()]).toEqual(["alive", ""]);
    disk.free();
    expect((await rig.run(turn)).code).toBe(0);
  });
});
