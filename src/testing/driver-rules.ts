import assert from "node:assert/strict";
import { once } from "node:events";
import { type Driver, labelKeys, type ResourceCall } from "../drivers/driver.ts";
import { hasLabels } from "../drivers/resource.ts";
import { type DriverProbe, expectStale } from "./driver-probe.ts";

/** Checks one rule. `restart` makes another instance of the driver. */
export type Check = (probe: DriverProbe, restart: () => Promise<Driver>) => Promise<void>;

type Method = "inspect" | "stop" | "resume" | "destroy";

const changing = ["stop", "resume", "destroy"] as const;
const clockSkewMsMax = 3_600_000;

/** Makes these calls in order, and checks each answer. */
async function expectAnswers(driver: Driver, call: () => ResourceCall, ...steps: [Method, string][]): Promise<void> {
  const history = ["acquire"];
  for (const [method, expected] of steps) {
    const answer = await driver[method](call());
    assert.ok(answer === expected, `after ${history.join(", ")}: ${method} answered ${answer}, not ${expected}`);
    history.push(method);
  }
}

const answers =
  (...steps: [Method, string][]): Check =>
  async (probe) =>
    expectAnswers(probe.driver, await probe.acquire(), ...steps);

/** What holds for every driver. */
export const lifecycleRules: Readonly<Record<string, Check>> = {
  "an acquired resource is running": answers(["inspect", "running"]),

  "stop keeps the resource, and may be repeated": answers(
    ["stop", "stopped"],
    ["stop", "stopped"],
    ["inspect", "stopped"],
  ),

  "inspect wakes nothing": answers(["stop", "stopped"], ["inspect", "stopped"], ["inspect", "stopped"]),

  "resume starts a stopped resource, and may be repeated": answers(
    ["stop", "stopped"],
    ["resume", "running"],
    ["inspect", "running"],
    ["resume", "running"],
  ),

  "a stopped resource can be destroyed": answers(["stop", "stopped"], ["destroy", "destroyed"], ["inspect", "gone"]),

  "a destroyed resource is gone to every call": answers(
    ["destroy", "destroyed"],
    ["inspect", "gone"],
    ["stop", "gone"],
    ["resume", "gone"],
    ["destroy", "gone"],
  ),

  async "a repeated acquire makes nothing that cannot be found"(probe, restart) {
    const request = probe.request();
    const { ref } = (await probe.acquire(request))();
    const again = await (await restart()).acquire(request);
    assert.ok(probe.options.twins || again.ref === ref, "the repeat made a second resource");
    await probe.expectListed(request.labels, [ref, again.ref]);
  },

  async "leases share nothing, even with one id in two tenants"(probe) {
    const request = probe.request();
    const first = await probe.acquire(request);
    const second = await probe.acquire(probe.request({ lease: request.lease, tenant: "other" }));
    assert.ok(first().ref !== second().ref, "both got the same resource");
    await probe.driver.destroy(first({ generation: 2 }));
    await expectAnswers(probe.driver, second, ["inspect", "running"]);
  },

  async "a resource outlives the driver that made it"(probe, restart) {
    const call = await probe.acquire();
    await expectAnswers(await restart(), call, ["inspect", "running"], ["destroy", "destroyed"]);
  },

  async "list finds running and stopped resources, and not destroyed ones"(probe) {
    const [running, stopped] = [await probe.acquire(), await probe.acquire()];
    await probe.driver.stop(stopped());
    await probe.expectListed(probe.ownLabels, [running().ref, stopped().ref]);
    await probe.driver.destroy(running());
    await probe.expectListed(probe.ownLabels, [stopped().ref]);
  },

  async "list needs every label to match, and reports labels and age"(probe) {
    const request = probe.request();
    const [wanted, other] = [await probe.acquire(request), await probe.acquire()];
    await probe.expectListed(probe.ownLabels, [wanted().ref, other().ref]);
    await probe.expectListed(request.labels, [wanted().ref]);
    await probe.expectListed({ ...request.labels, [labelKeys.database]: "another" }, []);
    const [listed] = await probe.list(request.labels);
    assert.ok(listed && hasLabels(listed.labels, request.labels), "the resource is listed without its labels");
    assert.ok(Math.abs(listed.createdAt - Date.now()) < clockSkewMsMax, "createdAt is not in epoch milliseconds");
  },

  async "a call past its deadline is refused and changes nothing"(probe) {
    const call = await probe.acquire();
    const deadline = Date.now() - 1;
    await expectStale("a late acquire", probe.driver.acquire(probe.request({ deadline })));
    for (const method of changing) await expectStale(`a late ${method}`, probe.driver[method](call({ deadline })));
    await expectAnswers(probe.driver, call, ["inspect", "running"]);
    await probe.expectListed(probe.ownLabels, [call().ref]);
  },

  async "a call from an earlier generation is refused and changes nothing"(probe, restart) {
    const call = await probe.acquire();
    await probe.driver.resume(call({ generation: 2 }));
    const driver = probe.options.remembersGenerations ? await restart() : probe.driver;
    for (const method of changing) await expectStale(`a superseded ${method}`, driver[method](call()));
    await expectAnswers(driver, () => call({ generation: 2 }), ["inspect", "running"]);
  },

  async "an aborted call fails and changes nothing"(probe) {
    const call = await probe.acquire();
    await assert.rejects(probe.driver.destroy(call({ signal: AbortSignal.abort() })), "an aborted destroy went ahead");
    await expectAnswers(probe.driver, call, ["inspect", "running"]);
  },
};

const endsProcesses =
  (method: "stop" | "destroy"): Check =>
  async (probe) => {
    const call = await probe.acquire();
    const { child, exited } = await probe.start(call(), "echo up; read -r never");
    await probe.inTime("starting", once(child.stdout, "data"));
    await probe.driver[method](call());
    await probe.inTime("the process", exited);
  };

/** What holds for a driver that has `launch`. */
export const launchRules: Readonly<Record<string, Check>> = {
  async "launch passes on input, output, environment and exit code"(probe) {
    const call = await probe.acquire();
    const result = await probe.run(call(), 'cat; echo "$WORD" >&2; exit 7', { input: "in", env: { WORD: "a 'b'" } });
    assert.deepEqual(result, { code: 7, stdout: "in", stderr: "a 'b'\n" });
  },

  async "launch keeps the environment's values out of the command line"(probe) {
    const call = await probe.acquire();
    const secret = "a-secret-value";
    const { child } = await probe.start(call(), "true", { TOKEN: secret });
    assert.ok(!child.spawnargs.join(" ").includes(secret), "a secret is in the command line");
  },

  async "files outlast a stop"(probe) {
    const call = await probe.acquire();
    await probe.run(call(), "echo kept > conformance-note");
    await expectAnswers(probe.driver, call, ["stop", "stopped"], ["resume", "running"]);
    const { stdout } = await probe.run(call(), "cat conformance-note");
    assert.ok(stdout === "kept\n", "a file that was written before the stop is gone");
  },

  "stop ends the resource's processes": endsProcesses("stop"),

  "destroy ends the resource's processes": endsProcesses("destroy"),
};
