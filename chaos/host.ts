import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { type Hooks, type Moorline, MoorlineError } from "../src/index.ts";
import { insist } from "./insist.ts";
import type { Ledger } from "./ledger.ts";
import type { Limits } from "./meter.ts";
import { News } from "./news.ts";
import { keepingOf, type RunPlan, type TaskPlan } from "./plans.ts";

/** A control plane. It starts runs, plays their agents, and learns what became of them only through its hooks. */
export class Host {
  /** Its client, which an upgrade replaces. */
  moorline: Moorline;
  readonly #ledger: Ledger;
  readonly #databaseUrl: string;
  readonly #news = new News();

  constructor(moorline: Moorline, ledger: Ledger, databaseUrl: string) {
    this.moorline = moorline;
    this.#ledger = ledger;
    this.#databaseUrl = databaseUrl;
  }

  readonly hooks = {
    onRunStarted: ({ runId }) => {
      this.#ledger.saw("run", runId);
      this.#ledger.meter.used.runs.add(runId);
      this.#news.of("started", runId).resolve("running");
    },
    onRunEnded: ({ runId, status }) => {
      this.#ledger.ended(runId);
      this.#news.of("ended", runId).resolve(status);
    },
    onWake: ({ taskId, startKey }) => {
      this.#ledger.woke(taskId);
      this.#news.of("woken", taskId).resolve(startKey);
    },
  } satisfies Hooks;

  /** Sees a task through. One that sleeps is left once its monitor is stored. */
  async perform(task: TaskPlan): Promise<void> {
    const { id: taskId, shape, runs } = task;
    if (shape === "roll back") return this.#rollBack(task);
    this.#ledger.saw("task", taskId);
    if (shape === "sleep") {
      await insist(() => this.moorline.tasks.create({ taskId, status: "in_progress", assignee: "default" }));
      return this.#setMonitor(task);
    }
    if (shape === "race") await Promise.all(runs.map((run, index) => this.#run(task, run, `${index}`)));
    else if (shape === "sequence") for (const [index, run] of runs.entries()) await this.#run(task, run, `${index}`);
    else if ((await this.#run(task, runs[0]!, "0")) !== "succeeded") this.#ledger.excuseWake(taskId);
    else await this.#run(task, runs[1]!, await this.#news.of("woken", taskId).promise);
    await insist(() => this.moorline.tasks.update({ taskId, status: "done" }));
  }

  /** Has this many runs at work at once, with this many sandboxes in all. It never returns if a permit has been lost. */
  async fill({ running, leases: most }: Limits): Promise<void> {
    const places = await Promise.all(
      Array.from({ length: running }, async (_, index) => {
        const leases = Array.from({ length: Math.ceil((most - index) / running) }, () => ({ driver: "fake" }));
        const task = `full-${index}`;
        const { runId: run } = await insist(() =>
          this.moorline.runs.start({ taskId: task, key: "0", leases, disposition: "destroy" }),
        );
        this.#ledger.accepted(run);
        await this.#news.of("started", run).promise;
        const held = await insist(() => this.moorline.explain({ kind: "run", id: run }));
        const place = { run, task, refs: held.leases.map(({ ref }) => ref ?? "nothing"), workspace: null };
        this.#ledger.enter(place);
        return place;
      }),
    );
    for (const place of places) {
      this.#ledger.leave(place, [], false);
      await insist(() => this.moorline.runs.complete({ runId: place.run, verdict: "done" }));
    }
  }

  /** Does what Moorline advises for work that was never exported. Says whether there was any. */
  async exportLeftovers(): Promise<boolean> {
    const { items } = await insist(() => this.moorline.list({ kind: "lease", stuck: true, limit: 500 }));
    const runs = new Set(items.flatMap(({ wait }) => /^moorline retry run (\S+)$/.exec(wait?.fix ?? "")?.[1] ?? []));
    await Promise.all([...runs].map((id) => insist(() => this.moorline.retry({ kind: "run", id }))));
    return runs.size > 0;
  }

  async #setMonitor({ id: taskId, wakeInMs }: TaskPlan): Promise<void> {
    this.#ledger.expectWake(taskId, wakeInMs);
    await insist(() => this.moorline.monitors.set({ taskId, key: "wake", in: wakeInMs, notes: "look again" }));
  }

  /** Returns the status that the run ended with. */
  async #run(task: TaskPlan, plan: RunPlan, key: string): Promise<string> {
    const { leases, disposition, ending, priority } = plan;
    const start = {
      taskId: task.id,
      sourceId: task.sourceId,
      key,
      leases,
      disposition,
      ...(!task.isPlain && { priority }),
    };
    const { runId } = await insist(() => this.moorline.runs.start(start));
    this.#ledger.accepted(runId);
    const ended = this.#news.of("ended", runId).promise;
    if (ending === "abandon") await sleep(plan.workMs);
    else if ((await Promise.race([this.#news.of("started", runId).promise, ended])) !== "running") return ended;
    else await this.#work(task, plan, runId);

    if (ending === "yield") await this.#setMonitor(task);
    const verdict = ending === "yield" ? "yielded" : "done";
    const status = ending === "report failure" ? "failed" : "succeeded";
    await insist(async () => {
      if (ending === "cancel" || ending === "abandon") return this.moorline.runs.cancel(runId);
      if (ending === "fail") return this.moorline.runs.fail({ runId, detail: "it gave up" });
      const usage = { inputTokens: plan.workMs, outputTokens: 1 };
      const answer = await this.moorline.runs.complete({ runId, verdict, status, ...(!task.isPlain && { usage }) });
      this.#ledger.meter.used.tokens += plan.workMs + 1;
      return answer;
    }).catch((error: MoorlineError) => {
      // It has ended already. If it has not, it never will, and the ledger says so.
      if (error.code !== "not_accepted") throw error;
    });
    return ended;
  }

  async #work(task: TaskPlan, plan: RunPlan, run: string): Promise<void> {
    const { leases, workspaceId } = await insist(() => this.moorline.explain({ kind: "run", id: run }));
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
      await this.moorline.runs.start({ taskId, leases: run?.leases }, { transaction: { query } });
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
