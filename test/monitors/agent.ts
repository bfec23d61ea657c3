import { vi } from "vitest";
import type { Hooks, Options } from "../../src/index.ts";
import { type Start, scenario } from "../runs/scenario.ts";

type Fields = Record<string, unknown>;
export type Agent = Awaited<ReturnType<typeof agent>>;

export const hookOf = <Name extends keyof Hooks>() => vi.fn<NonNullable<Hooks[Name]>>();

/** A scenario in which `ada` has a running run, `first`, on task `t`, and the verbs that an agent has. */
export async function agent(options: Partial<Options> = {}, input: Start = {}) {
  const s = await scenario(options);
  const first = await s.start({ agent: "ada", ...input });
  const began = Date.parse((await s.api.status()).now);
  /** So many hours after the scenario began. */
  const hour = (hours: number) => new Date(began + hours * 3_600_000).toISOString();
  const call = (runId: string, name: string, args?: unknown) =>
    s.settled(s.api.tools.call({ runId, name, arguments: args }));

  return Object.assign(s, {
    first,
    hour,
    call,
    /** By default: a check at hour 1, under the key `k`. A null monitor clears. */
    set: (runId: string, monitor: Fields | null = {}, more: Fields = {}) =>
      call(runId, "set_task_monitor", {
        idempotencyKey: "k",
        monitor: monitor && { nextCheckAt: hour(1), notes: "check CI", ...monitor },
        ...more,
      }),
    context: (runId: string) => call(runId, "get_task_context"),
    yield: (runId: string) => call(runId, "complete_run", { verdict: "yielded" }),
    runCount: async () => (await s.task()).runs.length,
  });
}

/** As `agent`, once `first` has set a monitor and yielded to it. */
export async function waiting(options: Partial<Options> = {}, monitor: Fields = {}, input: Start = {}): Promise<Agent> {
  const s = await agent(options, input);
  await s.set(s.first, monitor);
  await s.yield(s.first);
  return s;
}
