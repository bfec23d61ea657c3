import type { Driver, Provider } from "../../src/index.ts";
import type { Source } from "../systems/source.ts";
import { output, type Workload } from "./workload.ts";

const [binding, head, branch] = ["checkout", "0".repeat(40), "main"];

const provider: Provider = {
  name: "bench",
  contract: {
    modes: ["shared_workspace"],
    strategies: ["project_primary"],
    finalize: true,
    pullRequestHints: false,
    ancestry: false,
    local: false,
  },
  prepare: async () => ({ binding, branch, baseCommit: head }),
  finalize: async () => ({ binding, branch, head }),
  inspect: async () => ({
    binding,
    branch,
    head,
    dirty: false,
    untracked: false,
    localOnlyData: false,
    mergedIntoBase: null,
    remotelyRecoverable: null,
  }),
  remove: async () => ({ binding, outcome: "removed" }),
};

const source = {
  sourceId: "shared",
  provider: provider.name,
  repository: "repository",
  mode: "shared_workspace",
  strategy: "project_primary",
} as const;

function driverOf(onDestroy: (n: number) => void): Driver {
  return {
    name: "bench",
    acquire: async ({ spec }) => ({ ref: String(Number(spec.n)) }),
    inspect: async () => "running",
    resume: async () => "running",
    stop: async () => "stopped",
    async destroy({ ref }) {
      onDestroy(Number(ref));
      return "destroyed";
    },
    list: async () => [],
  };
}

const having = (kind: string, status: string) =>
  `from moorline.entities where (tenant, kind, status) = ('default', '${kind}', '${status}')`;

export const wholeOf = ({ createMoorline }: Source): Workload => ({
  async open({ url: databaseUrl, isClient, sharesWorkspace, isLimited }, onDestroy) {
    const work = { drivers: [driverOf(onDestroy)], providers: [provider], callsPerDriver: 1000 };
    const moorline = await createMoorline({ databaseUrl, ...(isClient ? { supervise: false } : work) });
    if (sharesWorkspace) await moorline.sources.define(source);
    if (isLimited) await moorline.limits.set({ running: 10_000, leases: 10_000 });
    const place = sharesWorkspace ? { sourceId: source.sourceId } : {};
    let shared: string | null = null;
    return async (n) => {
      const leases = [{ driver: "bench", spec: { n } }];
      const { runId } = await moorline.runs.start({ taskId: `task-${n}`, leases, ...place });
      const running = await moorline.waitFor({ kind: "run", id: runId, status: "running" });
      if (sharesWorkspace && (running.workspaceId === null || running.workspaceId !== (shared ??= running.workspaceId)))
        throw new Error(`run ${n} is not in the shared workspace`);
      // The verdict finishes the task, so a workspace's unfinished tasks are about as many as the runs in flight.
      await moorline.runs.complete({ runId, verdict: "done", output, disposition: "destroy" });
      return running.leases[0]!.id;
    };
  },
  // The concatenation keeps the plan on the primary key.
  destroyed:
    "select from moorline.entities where (tenant, kind, id) = ('default', 'lease', $1) and status || '' = 'released'",
  unfinished: `select from moorline.entities where tenant = 'default' and kind in ('run', 'lease')
    and status in ('queued', 'running', 'acquiring', 'active', 'pending_cleanup')`,
  endState: `select (select count(*) ${having("run", "succeeded")}) runs,
    (select count(*) ${having("task", "done")}) tasks,
    (select count(*) from moorline.payloads where kind = 'run' and strpos(body, $1) > 0) outputs,
    (select count(*) ${having("lease", "released")}) destroyed`,
});
