import { setTimeout as sleep } from "node:timers/promises";
import { allFaults, plainFaults } from "./faults.ts";
import { insist } from "./insist.ts";
import { crewTenant } from "./jobs.ts";
import { Load } from "./load.ts";
import { Operator } from "./operator.ts";
import { audit, crewRunningMax, impose, limits } from "./sharing.ts";
import { Storm } from "./storm.ts";
import { timing, type Upgraded, type World } from "./world.ts";

export interface Size {
  readonly seed: number;
  readonly entities: number;
  readonly faults: number;
  readonly managedRuns: number;
}

const second = 1000;
const hour = 3600 * second;
const failureRate = 0.04;
const packsToMeetAll = 3;

/** One run of chaos, in two acts. Each is load under faults, then calm, then every deadline. */
export class Trial {
  readonly load: Load;
  readonly storm: Storm;
  /** What the judges counted. */
  readonly figures: Record<string, unknown> = { managedRuns: 0 };
  readonly #world: World;
  readonly #size: Size;
  readonly #say: (line: string) => void;
  readonly #operator = new Operator();
  #now!: Upgraded;

  constructor(world: World, size: Size, say: (line: string) => void) {
    this.#world = world;
    this.#size = size;
    this.#say = say;
    this.load = new Load(world, size.seed);
    this.storm = new Storm(world, this.load, size.seed, say);
  }

  async run(): Promise<void> {
    const { ledger } = this.#world;
    await this.#upgrade();
    await this.#calm();
    await this.#age();
    const { moorline, crew } = this.#now;
    const usedBefore = (await moorline.usage()).total;
    ledger.resetMeter();

    // Even seeds have no limit and no pool, and so take the way that asks for nothing.
    const isLimited = this.#size.seed % 2 === 1;
    if (isLimited) await impose(moorline, ledger);
    await this.#everything();
    await this.#calm();
    if (isLimited) await this.#useEveryPermit();
    await this.#age();
    this.figures.usage = await audit(moorline, ledger, usedBefore);
    this.figures.agents = crew.diary.judge(ledger, isLimited ? crewRunningMax : Infinity);
    Object.assign(this.figures, { managedRuns: crew.runs, revived: this.#operator.revived });
    this.#operator.judge(ledger, this.load.entities);
    await this.#close();
  }

  /** The release works under faults, and is replaced a part at a time: a node, the host, and the other nodes. */
  async #upgrade(): Promise<void> {
    const { far, seats } = this.#world;
    const [first, ...others] = seats.map((seat) => () => this.#world.upgradeNode(seat));
    const parts = [first!, async () => void (this.#now = await this.#world.upgradeHost()), ...others];
    const share = Math.min(this.#size.entities / Math.max(this.#size.faults, 1), 100);
    const addLoad = () => this.load.addTasks(this.load.planned.entities + share, true);
    far.failureRate = failureRate;
    for (const upgrade of parts) {
      let rounds = 2;
      await this.storm.blow(plainFaults, () => rounds-- > 0, addLoad);
      addLoad();
      await upgrade();
    }
    this.storm.note("upgrade");
    this.#say(`the rolling upgrade is over, with ${this.load.progress}`);
  }

  async #everything(): Promise<void> {
    const { entities, faults, managedRuns } = this.#size;
    const { load, storm } = this;
    const before = { faults: storm.faults, entities: load.planned.entities };
    const struck = () => storm.faults - before.faults;
    const goesOn = () =>
      struck() < faults ||
      load.planned.entities < before.entities + entities ||
      load.planned.managedRuns < managedRuns ||
      (storm.injected["node replaced"] ?? 0) < Math.floor(faults / 10);
    let rounds = 0;
    await this.#now.crew.open();
    this.#world.far.failureRate = failureRate;
    const visits = setInterval(() => this.#operator.visit(this.#now.moorline).catch(() => {}), 10 * second);
    await storm.blow(allFaults, goesOn, () => {
      const share = Math.min(1, ++rounds / Math.max(faults, 1));
      load.addTasks(before.entities + entities * share, false);
      load.addJobs(this.#now.crew, managedRuns * share);
    });
    clearInterval(visits);
    // A fault that has stopped finding its mark would otherwise drop out unnoticed.
    for (const fault of faults >= packsToMeetAll * allFaults.length ? new Set(allFaults) : [])
      if (!storm.injected[fault]) this.#world.ledger.accuse("crashed", `the fault ${fault} never hit anything`);
  }

  /** Lets every task finish. The clock is moved past retries only once no late call can still take effect. */
  async #calm(): Promise<void> {
    const { host, ledger, far } = this.#world;
    const { inFlight } = this.load;
    // On a slow machine much of the load is still to be done, and it too should meet a failing far side.
    await this.#quiet();
    far.failureRate = 0;
    this.#say(`the faults are over, with ${this.load.progress}`);
    await sleep(timing.driverTimeout);
    await this.#quiet();
    for (let hops = 0; inFlight.size > 0; hops++) {
      if (hops === 600) return ledger.accuse("stuck", `never finished: ${[...inFlight].slice(0, 10).join(", ")}`);
      await this.#operator.visit(this.#now.moorline);
      await this.#pass(30 * second);
      await sleep(200);
    }
    for (let rounds = 0; rounds <= this.load.begun / 50 && (await host.exportLeftovers()); rounds++)
      await this.#quiet();
  }

  async #useEveryPermit(): Promise<void> {
    const { host, ledger } = this.#world;
    // Until its sweep is over, a lease that gave up an unanswered call keeps its permit.
    for (const minutes of [2, 2, 30]) await this.#leap(minutes * 60 * second);
    let isFull = false;
    host.fill(limits).then(
      () => (isFull = true),
      (error: Error) => ledger.accuse("stuck", error.message),
    );
    await this.load.until("the whole of each limit to be usable", () => isFull);
    await this.#now.moorline.pools.remove({ poolId: "spares" });
    await this.#quiet();
  }

  /** Goes past every retention and distant timer. Work that is not pushed must outlast the first days. */
  async #age(): Promise<void> {
    this.#say("every task has finished; letting two weeks pass");
    for (const hours of [0.25, 0.5, 1, 24, 48]) await this.#leap(hours * hour);
    for (const checkout of this.#world.ledger.checkouts.values()) checkout.unpushed = false;
    await this.#now.crew.deliverTheRest();
    for (const hours of [48, 48, 48, 48, 48]) await this.#leap(hours * hour);
  }

  async #close(): Promise<void> {
    const { ledger, hosting, remote } = this.#world;
    const { moorline, crew } = this.#now;
    ledger.close();
    hosting.close();
    crew.judgeEdits();
    for (const { ref } of remote.sandboxes()) ledger.accuse("leaked", `the sandbox ${ref} still exists`);
    const [ours, crews] = await insist(() => Promise.all([moorline.status(), moorline.status(crewTenant)]));
    for (const { kind, id, wait } of [...ours.stuck, ...crews.stuck])
      ledger.accuse("stuck", `${kind} ${id}: ${wait?.reason}`);
    for (const status of Object.keys(crews.counts.workspace ?? {}).filter((each) => each !== "removed"))
      ledger.accuse("leaked", `a workspace of managed runs is still ${status}`);
  }

  #quiet(): Promise<void> {
    return this.load.until("due work to be done", async () => (await this.#now.owed()) === 0);
  }

  /**
   * So much falls due at once that a node may stall, and what it held is put off for some seconds. That is tried again
   * here, or the next leap would make hours of those seconds, and every retry would meet another such rush.
   */
  async #leap(ms: number): Promise<void> {
    await this.#pass(ms);
    await this.#pass(60 * second);
  }

  async #pass(ms: number): Promise<void> {
    await this.#quiet();
    await this.#now.advance(ms);
    await this.#quiet();
  }
}
