import { setTimeout as sleep } from "node:timers/promises";
import type { Crew } from "./crew.ts";
import { planJob } from "./jobs.ts";
import { planTask, sizeOf } from "./plans.ts";
import { seeded } from "./random.ts";
import type { World } from "./world.ts";

const tasksInFlightMax = 400;
const jobsInFlightMax = 6;
/** With no call reaching the far side and no task finishing for this long, whatever is being waited for is stuck. */
const patienceMs = 120_000;

/** The tasks that have been begun, and how much they are sure to make. */
export class Load {
  readonly inFlight = new Set<string>();
  readonly planned = { entities: 0, managedRuns: 0 };
  begun = 0;
  readonly #world: World;
  readonly #seed: number;
  #jobsInFlight = 0;
  #managedRunsDue = 0;

  constructor(world: World, seed: number) {
    this.#world = world;
    this.#seed = seed;
  }

  /** Neither kind of work has fallen behind the faults. */
  get hasRoom(): boolean {
    return this.inFlight.size < tasksInFlightMax && this.planned.managedRuns + jobsInFlightMax > this.#managedRunsDue;
  }

  get entities(): number {
    return Object.values(this.#world.ledger.counts()).reduce((sum, count) => sum + count, 0);
  }

  get progress(): string {
    return `${this.entities} entities, ${this.planned.managedRuns} managed runs, ${this.inFlight.size} tasks open`;
  }

  /** Begins at least one hosted task, and more until so many entities are planned. */
  addTasks(entities: number, isPlain: boolean): void {
    const { host, hosting } = this.#world;
    do {
      const id = `task-${++this.begun}`;
      const random = seeded(this.#seed, id);
      const plan = !isPlain && this.begun % 20 === 0 ? null : { ...planTask(id, random), isPlain };
      this.planned.entities += plan === null ? 2 : sizeOf(plan);
      void this.#follow(id, plan === null ? hosting.perform(host.moorline, id, random) : host.perform(plan));
    } while (this.planned.entities < entities);
  }

  /** Begins jobs until so many managed runs are planned, now or as soon as there is room. */
  addJobs(crew: Crew, managedRuns: number): void {
    this.#managedRunsDue = managedRuns;
    while (this.planned.managedRuns < managedRuns && this.#jobsInFlight < jobsInFlightMax) {
      const id = `job-${this.planned.managedRuns}`;
      const job = planJob(id, seeded(this.#seed, id));
      this.planned.managedRuns += job.dispositions.length;
      this.#jobsInFlight++;
      void this.#follow(id, crew.perform(job)).then(() => {
        this.#jobsInFlight--;
        this.addJobs(crew, this.#managedRunsDue);
      });
    }
  }

  async until(what: string, holds: () => boolean | Promise<boolean>): Promise<void> {
    const pulse = () => `${this.#world.far.tally.calls} ${this.inFlight.size} ${this.planned.managedRuns}`;
    for (let last = "", since = 0; !(await holds()); await sleep(50)) {
      if (pulse() !== last) [last, since] = [pulse(), performance.now()];
      if (performance.now() > since + patienceMs) throw new Error(`nothing moves, while waiting for ${what}`);
    }
  }

  #follow(id: string, work: Promise<void>): Promise<void> {
    this.inFlight.add(id);
    return work
      .catch((error: Error) => this.#world.ledger.accuse("stuck", `a command for ${id} was refused: ${error.message}`))
      .finally(() => this.inFlight.delete(id));
  }
}
