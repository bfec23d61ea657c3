import { realpathSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { type Random, seeded } from "../chaos/random.ts";
import { type Accident, accidents } from "./accidents.ts";
import type { Clock } from "./clock.ts";
import { kinds, Ledger } from "./ledger.ts";
import type { Machine } from "./machine.ts";
import { type Goal, Operator } from "./operator.ts";
import { Run } from "./runs.ts";
import { patienceMs, succeeds, Violation, within } from "./shell.ts";

const moments = [
  "between runs",
  "as a run starts",
  "during a run",
  "as a run ends",
  "as its task is finished",
] as const;
/** How long the supervisor is left with each step before the cause is mended. No check depends on it. */
const exposureMs = 2500;

/** One seed: two tasks at work, and accident after accident. */
export class Story {
  readonly lines: string[] = [];
  readonly ledger: Ledger;
  readonly operator: Operator;
  readonly #seed: number;
  readonly #machine: Machine;
  readonly #clock: Clock;
  readonly #runs: Run[] = [];
  readonly #finished: string[] = [];
  /** The open task of each sort. */
  readonly #tasks = { sandbox: "sandbox-0", checkout: "checkout-0" };
  readonly tell: (line: string) => void;

  constructor(seed: number, machine: Machine, clock: Clock, say: (line: string) => void) {
    [this.#seed, this.#machine, this.#clock] = [seed, machine, clock];
    this.tell = (line) => {
      this.lines.push(line);
      say(line);
    };
    this.ledger = new Ledger(machine.disks);
    const tell = (line: string) => this.tell(`    ${line}`);
    this.operator = new Operator({ machine, ledger: this.ledger, clock, random: seeded(seed, "operator"), tell });
  }

  async play(rounds: number): Promise<void> {
    await this.#goOn(seeded(this.#seed, "start"));
    for (let round = 1; round <= rounds; round++) {
      const random = seeded(this.#seed, `round ${round}`);
      // Seeds take turns at the first accident, so that any seventeen in a row have them all.
      const accident = round === 1 ? accidents[this.#seed % accidents.length]! : random.pick(accidents);
      await this.#befall(accident, random, round);
      await this.#recover({ keep: true, mayGiveUp: accident.isLasting });
      await this.#goOn(random);
    }
    this.tell("every task is finished");
    for (const task of Object.values(this.#tasks)) await this.#finish(task);
    await this.#recover({ keep: false, mayGiveUp: false });
  }

  async #start(task: string, random: Random): Promise<Run> {
    const run = new Run(this.#machine, this.ledger, `r${this.#runs.length + 1}`, task);
    const work = task.startsWith("sandbox") ? ["untracked" as const] : kinds.filter(() => random.chance(0.6));
    this.#runs.push(run);
    await run.start(work);
    this.tell(`  ${run.name} (${run.id}) starts on ${task}, to write: ${work.join(", ") || "nothing"}`);
    return run;
  }

  #finish(taskId: string): Promise<unknown> {
    return this.#machine.client.post("tasks/update", { taskId, status: "done" });
  }

  /** With nothing wrong, each task's next run must succeed, and find what its earlier runs left. */
  async #goOn(random: Random): Promise<void> {
    const runs: Run[] = [];
    for (const task of Object.values(this.#tasks)) runs.push(await this.#start(task, random));
    for (const run of runs) run.open();
    for (const run of runs) await run.reach("end");
    await within(patienceMs, () => this.#clock.isQuiet());
    await this.ledger.check();
    for (const run of runs) {
      const { status, workspaceId } = await run.explain();
      if (status !== "succeeded") throw await run.failure();
      if (workspaceId !== null) this.#machine.workspaces.set(run.task, workspaceId);
      run.checkSeen();
    }
  }

  async #befall({ name, target, act }: Accident, random: Random, round: number): Promise<void> {
    const machine = this.#machine;
    const either = random.chance(0.7) ? "checkout" : "sandbox";
    const sort = target === "sandbox" ? "sandbox" : target === "data directory" ? either : "checkout";
    const task = this.#tasks[sort];
    const { workspacePath, leases } = await this.#runs.findLast((run) => run.task === task)!.explain();
    const places = {
      "data directory": machine.dataDir,
      repository: machine.repository,
      checkout: workspacePath,
      sandbox: leases[0]?.ref,
    };
    const path = realpathSync(await machine.present(places[target] ?? ""));
    const moment = random.pick(moments);
    this.tell(`${name}, ${moment} on ${task}: ${path}`);

    const run =
      moment === "between runs" || moment === "as its task is finished" ? null : await this.#start(task, random);
    if (moment === "during a run") await run?.reach("2");
    if (moment === "as a run ends") await run?.reach("end");
    await this.ledger.check();
    if (moment === "as a run ends") run?.open();
    let isFinished = moment === "as its task is finished";
    if (isFinished) await this.#finish(task);
    if (moment.startsWith("as")) await sleep(random.between(0, 300));
    const tell = (line: string) => this.tell(`  ${line}`);
    const mend = await act({ machine, ledger: this.ledger, random, target, task, path, tell });

    // Nobody has noticed yet, so things go on.
    const expose = async (what: string, step: () => Promise<unknown>) => {
      if (!machine.isServing) return;
      if (what) tell(what);
      const isOver = succeeds(step()).then(() => within(exposureMs, () => this.#clock.isQuiet()));
      await Promise.race([isOver, sleep(exposureMs)]);
    };
    const [runsAgain, finishes, collects] = [random.chance(0.5), random.chance(0.3), random.chance(0.5)];
    run?.open();
    await expose("", async () => {});
    if (runsAgain && !isFinished) await expose("", async () => (await this.#start(task, random)).open());
    if (finishes && !isFinished && machine.isServing) {
      isFinished = true;
      await expose(`${task} is finished`, () => this.#finish(task));
    }
    if (collects) await expose("gc", () => machine.client.post("gc", {}));
    if (isFinished) this.#tasks[sort] = `${sort}-${round}`;

    tell("the cause is mended");
    await mend();
    if (isFinished) this.#finished.push(task);
  }

  async #recover(goal: Goal): Promise<void> {
    const { client } = this.#machine;
    if (this.#machine.hasCrashed) throw new Violation("crashed", "serve ended by itself");
    await this.operator.bringToRest(goal);
    // A late run, or the fix for a blocked task, opens a finished task again.
    for (const task of this.#finished)
      if ((await client.explain("task", task)).status !== "done") await this.#finish(task);
    await client.post("gc", {});
    await this.operator.bringToRest(goal);
    const left = this.#runs.find((run) => run.isAlive);
    if (left) throw new Violation("leaked", `all is at rest, and the agent of ${left.name} still runs`);
  }
}
