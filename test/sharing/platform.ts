import { DriverError, type Options } from "../../src/index.ts";
import { fakeDriver } from "../../src/testing/index.ts";
import { type Start, scenario } from "../runs/scenario.ts";

export const ephemeral = [{ driver: "fake" }];
export const reusable = [{ driver: "fake", policy: "reuse_by_environment" }] as const;

/** A kit with several tenants, whose driver notes the most sandboxes that it ever had running, and may run out of room. */
export async function platform(options: Partial<Options> = {}) {
  const fake = fakeDriver();
  const far = {
    peak: 0,
    capacity: Infinity,
    running: () => [...fake.resources.values()].filter(({ state }) => state === "running").length,
  };
  const starting = async <A>(start: () => Promise<A>, isRunning: boolean) => {
    if (!isRunning && far.running() >= far.capacity) throw new DriverError("capacity");
    const answer = start();
    far.peak = Math.max(far.peak, far.running());
    return answer;
  };
  const driver: typeof fake = {
    ...fake,
    acquire: (call) => starting(() => fake.acquire(call), false),
    resume: (call) => starting(() => fake.resume(call), fake.resources.get(call.ref)?.state !== "stopped"),
  };
  const s = await scenario({ ...options, drivers: [driver, ...(options.drivers ?? [])] });

  /** Runs are named `tenant/task`. */
  const runs = new Map<string, { runId: string; tenant: string }>();
  const begin = async (name: string, input: Start = {}, api = s.api) => {
    const [tenant = "", taskId = ""] = name.split("/");
    const { runId } = await api.runs.start({ taskId, leases: ephemeral, disposition: "destroy", ...input }, { tenant });
    runs.set(name, { runId, tenant });
  };
  const look = (name: string) =>
    s.api.explain({ kind: "run", id: runs.get(name)!.runId }, { tenant: runs.get(name)!.tenant });
  const running = async () => {
    const statuses = await Promise.all(
      [...runs.keys()].map(async (name) => [name, (await look(name)).status] as const),
    );
    return statuses.flatMap(([name, status]) => (status === "running" ? name : []));
  };
  const end = (name: string) =>
    s.settled(
      s.api.runs.complete({ runId: runs.get(name)!.runId, verdict: "done" }, { tenant: runs.get(name)!.tenant }),
    );
  return {
    s,
    fake,
    far,
    begin,
    look,
    running,
    end,
    start: async (names: string, input: Start = {}) => {
      for (const name of names.split(" ")) await begin(name, input);
      await s.kit.quiet();
    },
    cancel: (name: string) => s.settled(s.api.runs.cancel(runs.get(name)!.runId, { tenant: runs.get(name)!.tenant })),
    limit: (limit: Parameters<typeof s.api.limits.set>[0], tenant?: string) =>
      s.settled(s.api.limits.set(limit, { tenant })),
    /** Ends the one run that is running, again and again, and gives the order in which they ran. */
    oneByOne: async (between = async () => {}) => {
      const order: string[] = [];
      for (let [name] = await running(); name !== undefined; [name] = await running()) {
        order.push(name);
        await end(name);
        await between();
      }
      return order.join(" ");
    },
  };
}

export const named = (tenant: string, count: number) =>
  Array.from({ length: count }, (_, index) => `${tenant}/${index + 1}`);
