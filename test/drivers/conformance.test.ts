import { randomUUID } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Driver } from "../../src/drivers/driver.ts";
import { localDriver } from "../../src/drivers/local.ts";
import { driverConformance } from "../../src/testing/driver-conformance.ts";
import { scratch } from "./support/probe.ts";

type Flaw = (sound: Driver) => Partial<Driver>;

const flaws: Array<[flaw: string, rule: string, Flaw]> = [
  [
    "destroys when asked to stop",
    "stop keeps the resource, and may be repeated",
    (sound) => ({ stop: (call) => sound.destroy(call).then(() => "stopped") }),
  ],
  [
    "wakes what it inspects",
    "inspect wakes nothing",
    (sound) => ({ inspect: (call) => sound.inspect(call).finally(() => sound.resume(call)) }),
  ],
  [
    "only says that it destroyed",
    "a destroyed resource is gone to every call",
    () => ({ destroy: async () => "destroyed" }),
  ],
  [
    "makes a resource for each repeat",
    "a repeated acquire makes nothing that cannot be found",
    (sound) => ({ acquire: (call) => sound.acquire({ ...call, lease: randomUUID() }) }),
  ],
  [
    "ignores tenants",
    "leases share nothing, even with one id in two tenants",
    (sound) => ({ acquire: (call) => sound.acquire({ ...call, tenant: "" }) }),
  ],
  [
    "ignores labels",
    "list needs every label to match, and reports labels and age",
    (sound) => ({ list: (query) => sound.list({ ...query, labels: {} }) }),
  ],
  [
    "ignores deadlines",
    "a call past its deadline is refused and changes nothing",
    (sound) => ({ stop: (call) => sound.stop({ ...call, deadline: Date.now() + 60_000 }) }),
  ],
  [
    "ignores generations",
    "a call from an earlier generation is refused and changes nothing",
    (sound) => ({ destroy: (call) => sound.destroy({ ...call, generation: 9 }) }),
  ],
  [
    "puts secrets in the command line",
    "launch keeps the environment's values out of the command line",
    () => ({ launch: async ({ launch }) => ({ command: ["true", ...Object.values(launch.env)], env: {}, cwd: "/" }) }),
  ],
  [
    "loses files when it stops",
    "files outlast a stop",
    (sound) => ({
      stop(call) {
        for (const name of readdirSync(call.ref)) rmSync(join(call.ref, name));
        return sound.stop(call);
      },
    }),
  ],
  ["leaves processes running", "stop ends the resource's processes", () => ({ stop: async () => "stopped" })],
];

test.each(flaws)("a driver that %s is told the rule that it breaks", async (_flaw, rule, flaw) => {
  const sound = localDriver({ directory: scratch() });
  // Only a process that never ends has to be waited for.
  const callMs = rule.includes("processes") ? 1000 : undefined;
  const cases = driverConformance(() => ({ ...sound, name: "flawed", ...flaw(sound) }), { callMs });
  await expect(cases.find(({ name }) => name === rule)?.run()).rejects.toThrow(
    `Driver "flawed" breaks the rule "${rule}": `,
  );
});
