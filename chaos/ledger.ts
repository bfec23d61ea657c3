import { Meter } from "./meter.ts";

export interface Violation {
  readonly kind:
    | "leaked"
    | "lost"
    | "doubly owned"
    | "early"
    | "never woken"
    | "stuck"
    | "phantom"
    | "crashed"
    | "over the limit"
    | "miscounted";
  readonly detail: string;
}

const leaseLabel = "moorline.lease";

interface Sandbox {
  readonly labels: Readonly<Record<string, string>>;
  readonly createdAt: number;
  running: boolean;
  /** The run whose agent is at work in it. */
  user: string | null;
  /** The run whose work is here and nowhere else. */
  onlyCopyOf: string | null;
  /** Its last run asked for it to be kept at least this long. */
  keptUntil: number;
}

interface Checkout {
  readonly users: Set<string>;
  unpushed: boolean;
}

/** Where an agent works. */
export interface Place {
  readonly run: string;
  readonly task: string;
  readonly refs: readonly string[];
  readonly workspace: string | null;
}

/**
 * What really happened, as the provider and the host saw it, and the judge of that. It knows nothing of Moorline's
 * tables, and it prevents nothing: what it is told to destroy is destroyed.
 */
export class Ledger {
  readonly violations: Violation[] = [];
  readonly sandboxes = new Map<string, Sandbox>();
  readonly checkouts = new Map<string, Checkout>();
  /** How far the database's clock has been set ahead. The two differ while it is being moved. */
  readonly offsetMs = { least: 0, most: 0 };
  meter: Meter = this.#newMeter();
  readonly #seen = new Map<string, Set<string>>();
  readonly #owners = new Map<string, string>();
  readonly #accepted = new Set<string>();
  readonly #ended = new Set<string>();
  readonly #alarms = new Map<string, { at: number; owed: boolean }>();

  #newMeter(): Meter {
    return new Meter(
      () => this.#after(0),
      (kind, detail) => this.accuse(kind, detail),
    );
  }

  /** Counts from nothing again. No sandbox may be left. */
  resetMeter(): void {
    this.meter = this.#newMeter();
  }

  #after(ms: number): number {
    return Date.now() + this.offsetMs.least + ms;
  }

  #until(time: number): number {
    return time - Date.now() - this.offsetMs.most;
  }

  accuse(kind: Violation["kind"], detail: string): void {
    this.violations.push({ kind, detail });
  }

  /** Notes that an entity has shown itself. */
  saw(kind: "task" | "run" | "lease" | "workspace" | "monitor" | "deployment", id: string | null): void {
    if (id !== null) this.#seen.set(kind, (this.#seen.get(kind) ?? new Set<string>()).add(id));
  }

  counts(): Record<string, number> {
    return Object.fromEntries([...this.#seen].map(([kind, ids]) => [kind, ids.size]));
  }

  create(ref: string, labels: Sandbox["labels"]): void {
    const unused = { user: null, onlyCopyOf: null, keptUntil: 0 };
    this.sandboxes.set(ref, { labels, createdAt: Date.now(), running: true, ...unused });
    this.meter.made(labels[leaseLabel] ?? "");
  }

  stop(ref: string): void {
    const sandbox = this.sandboxes.get(ref);
    if (sandbox?.user) this.accuse("lost", `${ref} was stopped under ${sandbox.user}`);
    if (sandbox) sandbox.running = false;
    this.meter.moved(sandbox?.labels[leaseLabel], "stopped");
  }

  resume(ref: string): void {
    const sandbox = this.sandboxes.get(ref);
    if (sandbox) sandbox.running = true;
    this.meter.moved(sandbox?.labels[leaseLabel], "running");
  }

  destroy(ref: string, isTwin = false): void {
    const { labels, user, onlyCopyOf, keptUntil = 0 } = this.sandboxes.get(ref) ?? {};
    const tooSoonMs = this.#until(keptUntil);
    if (user) this.accuse("lost", `${ref} was destroyed under ${user}`);
    else if (onlyCopyOf) this.accuse("lost", `${ref} was destroyed with the only copy of ${onlyCopyOf}'s work`);
    else if (tooSoonMs > 0) this.accuse("lost", `${ref} was to be kept, and was destroyed ${tooSoonMs} ms too soon`);
    this.sandboxes.delete(ref);
    const hasSibling = () =>
      [...this.sandboxes.values()].some((other) => other.labels[leaseLabel] === labels?.[leaseLabel]);
    if (!isTwin || !hasSibling()) this.meter.moved(labels?.[leaseLabel], "gone");
  }

  prepare(workspace: string): void {
    if (!this.checkouts.has(workspace)) this.checkouts.set(workspace, { users: new Set(), unpushed: false });
  }

  exported(run: string | null): void {
    for (const sandbox of this.sandboxes.values()) if (sandbox.onlyCopyOf === run) sandbox.onlyCopyOf = null;
  }

  remove(workspace: string): void {
    const checkout = this.checkouts.get(workspace);
    if (checkout?.users.size) this.accuse("lost", `${workspace} was removed under ${[...checkout.users].join()}`);
    else if (checkout?.unpushed) this.accuse("lost", `${workspace} was removed with work that was not pushed`);
    this.checkouts.delete(workspace);
  }

  /** The host's start of this run has committed. */
  accepted(run: string): void {
    this.#accepted.add(run);
    this.saw("run", run);
  }

  ended(run: string): void {
    this.#ended.add(run);
    this.saw("run", run);
  }

  /** An agent sets to work, on Moorline's word that all of this is its own. */
  enter({ run, task, refs, workspace }: Place): void {
    if (this.#owners.has(task)) this.accuse("doubly owned", `${task} has both ${this.#owners.get(task)} and ${run}`);
    this.#owners.set(task, run);
    this.meter.count("running", this.#owners.size);
    for (const ref of refs) {
      const sandbox = this.sandboxes.get(ref);
      const other = sandbox?.user ?? sandbox?.onlyCopyOf;
      if (!sandbox?.running) this.accuse("lost", `${run} was given ${ref}, which is not running`);
      if (other) this.accuse("doubly owned", `${run} was given ${ref}, which ${other} is not done with`);
      if (sandbox) Object.assign(sandbox, { user: run, onlyCopyOf: workspace && run });
    }
    if (workspace !== null && !this.checkouts.get(workspace)?.users.add(run))
      this.accuse("lost", `${run} was given ${workspace}, which is not there`);
  }

  /** The agent is done, and has not yet said so. `keepMs` is how long each sandbox must now outlast it. */
  leave({ run, task, refs, workspace }: Place, keepMs: readonly number[], unpushed: boolean): void {
    this.#owners.delete(task);
    refs.forEach((ref, index) => {
      const sandbox = this.sandboxes.get(ref);
      if (sandbox) Object.assign(sandbox, { user: null, keptUntil: this.#after(keepMs[index] ?? 0) });
    });
    const checkout = this.checkouts.get(workspace ?? "");
    checkout?.users.delete(run);
    if (checkout) checkout.unpushed ||= unpushed;
  }

  /** The host is about to ask for a wake in so long. */
  expectWake(task: string, inMs: number): void {
    this.#alarms.set(task, { at: this.#after(inMs), owed: true });
    this.saw("monitor", task);
  }

  /** The task was blocked, which clears its monitor. */
  excuseWake(task: string): void {
    const alarm = this.#alarms.get(task);
    if (alarm) alarm.owed = false;
  }

  woke(task: string): void {
    const at = this.#alarms.get(task)?.at;
    if (at === undefined) this.accuse("phantom", `${task} was woken, and had no monitor`);
    else if (this.#until(at) > 0) this.accuse("early", `${task} was woken ${this.#until(at)} ms early`);
    this.excuseWake(task);
  }

  /** Judges what is left once every deadline has passed. */
  close(): void {
    for (const [ref, { labels }] of this.sandboxes)
      this.accuse("leaked", `${ref}, of ${labels[leaseLabel]}, still exists`);
    for (const workspace of this.checkouts.keys()) this.accuse("leaked", `${workspace} still exists`);
    for (const [task, { owed }] of this.#alarms) if (owed) this.accuse("never woken", `${task} is still asleep`);
    for (const run of this.#seen.get("run") ?? []) {
      if (!this.#accepted.has(run)) this.accuse("phantom", `${run} was acted on, and its start never committed`);
      else if (!this.#ended.has(run)) this.accuse("stuck", `${run} never ended`);
    }
  }
}
