import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { type Hooks, type Moorline, MoorlineError } from "../src/index.ts";
import type { Ledger } from "./ledger.ts";
import type { Limits } from "./meter.ts";
import { keepingOf, type RunPlan, type TaskPlan } from "./plans.ts";

/** Repeats a command until it has an answer. Every command that the host sends is safe to repeat. */
async function insist<A>(command: () => Promise<A>): Promise<A> {
  for (;;) {
    try {
      return await command();
    } catch (error) {
      if (!(error instanceof MoorlineError && (error.retryable || error.code === "outcome_unknown"))) throw error;
      await sleep(250);
    }
  }
}

/** A control plane. It starts runs, plays their agents, and learns what became of them only through its hooks. */
export class Host {
  readonly #moorline: Moorline;
  readonly #ledger: Ledger;
  readonly #databaseUrl: string;
  readonly #news = new Map<string, PromiseWithResolvers<string>>();

  constructor(moorline: Moorline, ledger: Ledger, databaseUrl: string) {
    this.#moorline = moorline;
    this.#ledger = ledger;
    this.#databaseUrl = databaseUrl;
  }

  readonly hooks = {
    onRunStarted: ({ runId }) => {
      this.#ledger.saw("run", runId);
      this.#ledger.meter.used.runs.add(runId);
      this.#hear("started", runId).resolve("running");
    },
    onRunEnded: ({ runId, status }) => {
      this.#ledger.ended(runId);
      this.#hear("ended", runId).resolve(status);
    },
    onWake: ({ taskId, startKey }) => {
      this.#ledger.woke(taskId);
      this.#hear("woken", taskId).resolve(startKey);
    },
  } satisfies Hooks;

  #hear(what: "started" | "ended" | "woken", id: string): PromiseWithResolvers<string> {
    const news = this.#news.get(`${what} ${id}`) ?? Promise.withResolvers<string>();
    this.#news.set(`${what} ${id}`, news);
    return news;
  }

  /** Sees a task through. One that sleeps is left once its monitor is stored. */
  async perform(task: TaskPlan): Promise<void> {
    const { id: taskId, shape, runs } = task;
    const { tasks } = this.#moorline;
    if (shape === "roll back") return this.#rollBack(task);
    this.#ledger.saw("task", taskId);
    if (shape === "sleep") {
      await insist(() => tasks.create({ taskId, status: "in_progress", assignee: "default" }));
      return this.#setMonitor(task);
    }
    if (shape === "race") await Promise.all(runs.map((run, index) => this.#run(task, run, `${index}`)));
    else if (shape === "sequence") for (const [index, run] of runs.entries()) await this.#run(task, run, `${index}`);
    else if ((await this.#run(task, runs[0]!, "0")) !== "succeeded") this.#ledger.excuseWake(taskId);
    else await this.#run(task, runs[1]!, await this.#hear("woken", taskId).promise);
    await insist(() => tasks.update({ taskId, status: "done" }));
  }

  /** Has this many runs at work at once, with this many sandboxes in all. It never returns if a permit has been lost. */
  async fill({ running, leases: most }: Limits): Promise<void> {
    const { runs } = this.#moorline;
    const places = await Promise.all(
      Array.from({ length: running }, async (_, index) => {
        const leases = Array.from({ length: Math.ceil((most - index) / running) }, () => ({ driver: "fake" }));
        const task = `full-${index}`;
        const { runId: run } = await insist(() =>
          runs.start({ taskId: task, key: "0", leases, disposition: "destroy" }),
        );
        this.#ledger.accepted(run);
        await this.#hear("started", run).promise;
        const held = await insist(() => this.#moorline.explain({ kind: "run", id: run }));
        const place = { run, task, refs: held.leases.map(({ ref }) => ref ?? "nothing"), workspace: null };
        this.#ledger.enter(place);
        return place;
      }),
    );
    for (const place of places) {
      this.#ledger.leave(place, [], false);
      await insist(() => runs.complete({ runId: place.run, verdict: "done" }));
    }
  }

  /** Does what Moorline advises for work that was never exported. Says whether there was any. */
  async exportLeftovers(): Promise<boolean> {
    const { items } = await insist(() => this.#moorline.list({ kind: "lease", stuck: true, limit: 500 }));
    const runs = new Set(items.flatMap(({ wait }) => /^moorline retry run (\S+)$/.exec(wait?.fix ?? "")?.[1] ?? []));
    await Promise.all([...runs].map((id) => insist(() => this.#moorline.retry({ kind: "run", id }))));
    return runs.size > 0;
  }

  async #setMonitor({ id: taskId, wakeInMs }: TaskPlan): Promise<void> {
    this.#ledger.expectWake(taskId, wakeInMs);
    await insist(() => this.#moorline.monitors.set({ taskId, key: "wake", in: wakeInMs, notes: "look again" }));
  }

  /** Returns the status that the run ended with. */
  async #run(task: TaskPlan, plan: RunPlan, key: string): Promise<string> {
    const { runs } = this.#moorline;
    const { leases, disposition, ending, priority } = plan;
    const start = { taskId: task.id, sourceId: task.sourceId, key, leases, disposition, priority };
    const { runId } = await insist(() => runs.start(start));
    this.#ledger.accepted(runId);
    const ended = this.#hear("ended", runId).promise;
    if (ending === "abandon") await sleep(plan.workMs);
    else if ((await Promise.race([this.#hear("started", runId).promise, ended])) !== "running") return ended;
    else await this.#work(task, plan, runId);

    if (ending === "yield") await this.#setMonitor(task);
    const verdict = ending === "yield" ? "yielded" : "done";
    const status = ending === "report failure" ? "failed" : "succeeded";
    await insist(async () => {
      if (ending === "cancel" || ending === "abandon") return runs.cancel(runId);
      if (ending === "fail") return runs.fail({ runId, detail: "it gave up" });
      const answer = await runs.complete({
        runId,
        verdict,
        status,
        usage: { inputTokens: plan.workMs, outputTokens: 1 },
      });
      this.#ledger.meter.used.tokens += plan.workMs + 1;
      return answer;
    }).catch((error: MoorlineError) => {
      // It has ended already. If it has not, it never will, and the ledger says so.
      if (error.code !== "not_accepted") throw error;
    });
    return ended;
  }

  async #work(task: TaskPlan, plan: RunPlan, run: string): Promise<void> {
    const { leases, workspaceId } = await insist(() => this.#moorline.explain({ kind: "run", id: run }));
    const place = { run, task: task.id, refs: leases.map(({ ref }) => ref ?? "nothing"), workspace: workspaceId };
    this.#ledger.enter(place);
    await sleep(plan.workMs);
    this.#ledger.leave(place, keepingOf(plan), plan.unpushed && task.sourceId !== "shared");
  }

  /** The ledger is never told of this run, so any sign of it is a violation. */
  async #rollBack({ id: taskId, runs: [run] }: TaskPlan): Promise<void> {
    const client = new pg.Client(this.#databaseUrl).on("error", () => {});
    const query = (text: string, json: string) => client.query(text, [json]).then(({ rows }) => rows);
    try {
      await client.connect();
      await client.query("begin");
      await this.#moorline.runs.start({ taskId, leases: run?.leases }, { transaction: { query } });
      await sleep(run?.workMs);
      await client.query("rollback");
    } catch (error) {
      // Losing the database rolls it back just as well.
      if (error instanceof MoorlineError && !error.retryable) throw error;
    } finally {
      await client.end();
    }
  }
}
