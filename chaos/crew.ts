import { setTimeout as sleep } from "node:timers/promises";
import type { Hooks, Moorline } from "../src/index.ts";
import { bundleAgent, gitIdentity } from "../test/support/agent.ts";
import { Diary } from "./diary.ts";
import { insist } from "./insist.ts";
import { countsTo, crewTenant, editedFile, type Job, prompt, script } from "./jobs.ts";
import type { Ledger } from "./ledger.ts";
import { News } from "./news.ts";

const lease = { driver: "remote", policy: "reuse_by_workspace", keepStopped: "1 hour" } as const;

/** A platform whose runs are managed: real runners and agents, in remote sandboxes, on a real repository. */
export class Crew {
  readonly diary: Diary;
  /** How many runs have ended. */
  runs = 0;
  readonly #moorline: Moorline;
  readonly #ledger: Ledger;
  readonly #agent: string;
  readonly #news = new News();
  readonly #asked = new Set<string>();
  readonly #jobs = new Map<string, Job>();

  constructor(moorline: Moorline, ledger: Ledger, directory: string) {
    this.#moorline = moorline;
    this.#ledger = ledger;
    this.diary = new Diary(directory);
    this.#agent = bundleAgent(directory);
  }

  readonly hooks = {
    onRunStarted: ({ runId }) => this.#news.of("started", runId).resolve("running"),
    onRunEnded: ({ runId, status }) => {
      this.#ledger.ended(runId);
      this.#news.of("ended", runId).resolve(status);
    },
    onWake: ({ taskId, startKey }) => this.#news.of("woken", taskId).resolve(startKey),
    onApproval: ({ runId, taskId, approvalId }) => void this.#answer(runId, taskId, approvalId),
  } satisfies Hooks;

  async open(): Promise<void> {
    const source = { sourceId: "app", repository: `file://${this.diary.origin}`, cooldown: 0, acceptPushed: true };
    await insist(() => this.#moorline.sources.define(source, crewTenant));
  }

  async perform(job: Job): Promise<void> {
    this.#jobs.set(job.id, job);
    this.#ledger.saw("task", job.id);
    if (job.shape === "conversation") await this.#converse(job);
    else for (const step of job.dispositions.keys()) await this.#command(job, step);
    await this.#finish(job);
  }

  /** Comes back to the tasks that were finished with nothing pushed, which must have kept all their work. */
  async deliverTheRest(): Promise<void> {
    for (const job of [...this.#jobs.values()].filter(({ pushes }) => !pushes)) {
      await this.#command({ ...job, pushes: true }, job.dispositions.length);
      await this.#finish(job);
    }
  }

  judgeEdits(): void {
    for (const { id, shape, isApproved } of this.#jobs.values()) {
      if (shape === "conversation" && this.diary.hasFile(id, editedFile) !== isApproved)
        this.#ledger.accuse(isApproved ? "lost" : "phantom", `the edit of ${id} does not match the person's answer`);
    }
  }

  #finish({ id: taskId }: Job): Promise<unknown> {
    return insist(() => this.#moorline.tasks.update({ taskId, status: "done" }, crewTenant));
  }

  async #command(job: Job, step: number): Promise<void> {
    const pushes = job.pushes && step >= job.dispositions.length - 1;
    const command = ["sh", "-ec", script(job.id, `${step}`, pushes)];
    await this.#see(job, step, await this.#start(job, step, { key: `${step}`, command }));
  }

  async #converse(job: Job): Promise<void> {
    const command = ["node", this.#agent, "--sessions", "../sessions"];
    const agent = { command, acp: { prompt: prompt(job), permissions: "ask" } } as const;
    const text = `CI has passed for ${job.id}`;
    const signal = () => insist(() => this.#moorline.signals.send({ taskId: job.id, key: "ci", text }, crewTenant));

    const first = await this.#start(job, 0, { key: "0", ...agent });
    if (job.isSignalledEarly) await this.#news.of("started", first).promise.then(signal);
    // A fault may cut a tool call short, but none makes a good one wrong.
    const [refusal] = /refused: invalid_input.*/.exec(await this.#see(job, 0, first)) ?? [];
    if (refusal) this.#ledger.accuse("lost", `${job.id} could not yield: ${refusal}`);
    await signal();
    const key = await this.#news.of("woken", job.id).promise;
    const log = await this.#see(job, 1, await this.#start(job, 1, { key, ...agent }));
    if (log.split(text).length !== 2) this.#ledger.accuse("lost", `${job.id} did not read its signal once`);
  }

  async #answer(runId: string, taskId: string, approvalId: string): Promise<void> {
    if (this.#asked.has(runId)) return;
    this.#asked.add(runId);
    await sleep(500);
    if (this.diary.says(taskId, "begin", "0")) this.#ledger.accuse("early", `${taskId} did not wait for its answer`);
    const answer = this.#jobs.get(taskId)?.isApproved ? "approve" : "deny";
    await insist(() => this.#moorline.runs[answer]({ runId, approvalId }, crewTenant)).catch((error: Error) =>
      this.#ledger.accuse("stuck", `${runId} could not be answered: ${error.message}`),
    );
  }

  async #start(job: Job, step: number, what: Partial<Parameters<Moorline["runs"]["start"]>[0]>): Promise<string> {
    const env = { ...gitIdentity, DIARY: this.diary.path };
    const disposition = job.dispositions[step] ?? "destroy";
    const start = { ...what, taskId: job.id, sourceId: "app", env, leases: [lease], disposition, retries: 0 };
    const { runId } = await insist(() => this.#moorline.runs.start(start, crewTenant));
    this.#ledger.accepted(runId);
    return runId;
  }

  /** Waits for a run's end, and gives its log. No fault touches a sandbox, so the run must succeed, with a whole log. */
  async #see({ id }: Job, step: number, runId: string): Promise<string> {
    const status = await this.#news.of("ended", runId).promise;
    const run = await insist(() => this.#moorline.explain({ kind: "run", id: runId }, crewTenant));
    const { text: log } = await insist(() => this.#moorline.runs.log({ runId }, crewTenant));
    this.runs++;
    this.#ledger.saw("workspace", run.workspaceId);
    for (const { id: leaseId } of run.leases) this.#ledger.saw("lease", leaseId);
    if (status !== "succeeded" || !this.diary.says(id, "end", `${step}`))
      this.#ledger.accuse("lost", `${runId} of ${id} ended as ${status}: ${run.detail}\n${log.slice(-500)}`);
    const counts = [...log.matchAll(/^count (\d+)$/gm)].map(([, count]) => Number(count));
    if (counts.length !== countsTo || counts.some((count, index) => count !== index + 1))
      this.#ledger.accuse("lost", `the log of ${runId} counts ${counts.join()}`);
    return log;
  }
}
