import assert from "node:assert/strict";
import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type AcquireCall,
  type Driver,
  DriverError,
  type Execution,
  labelKeys,
  type ResourceCall,
} from "../drivers/driver.ts";
import { hasLabels } from "../drivers/resource.ts";

/** How the conformance suite treats a driver. */
export interface DriverConformanceOptions {
  /** The spec of every lease. */
  readonly spec?: Readonly<Record<string, unknown>>;
  /** Each call's deadline. Defaults to 30 s. */
  readonly callMs?: number;
  /** How long `list` may lag. Defaults to 0. */
  readonly listLagMs?: number;
  /** A repeated acquire may make a second resource, as long as `list` finds both. */
  readonly twins?: boolean;
  /** A new instance of the driver knows the generations that an earlier one saw. */
  readonly remembersGenerations?: boolean;
}

/** A process started in a resource. */
interface Started {
  readonly child: ChildProcessWithoutNullStreams;
  readonly exited: Promise<unknown[]>;
}

/** Makes calls as a supervisor would, under labels of its own, and removes what they made. */
export class DriverProbe {
  readonly driver: Driver;
  readonly options: DriverConformanceOptions;
  readonly ownLabels: Readonly<Record<string, string>> = { [labelKeys.database]: `probe-${randomUUID()}` };
  readonly #made: ResourceCall[] = [];
  readonly #started: Started[] = [];
  readonly #over = new AbortController();

  constructor(driver: Driver, options: DriverConformanceOptions = {}) {
    this.driver = driver;
    this.options = options;
  }

  /** A request for a new lease's resource. */
  request(changes: Partial<AcquireCall> = {}): AcquireCall {
    const { tenant = "probe", lease = randomUUID() } = changes;
    const labels = { ...this.ownLabels, [labelKeys.tenant]: tenant, [labelKeys.lease]: lease };
    const spec = this.options.spec ?? {};
    const who = { tenant, lease, generation: 1, run: "run", agent: "agent" };
    return { ...who, ...this.#timing(), labels, spec, workspacePath: null, ...changes };
  }

  /** Acquires, and returns a maker of calls about the resource. */
  async acquire(request: AcquireCall = this.request()): Promise<(changes?: Partial<ResourceCall>) => ResourceCall> {
    const { ref } = await this.driver.acquire(request);
    assert.ok(typeof ref === "string" && ref !== "", "acquire returned no ref");
    const { tenant, lease, generation, run, agent } = request;
    const about = { tenant, lease, generation, run, agent, ref };
    const call = (changes: Partial<ResourceCall> = {}): ResourceCall => ({ ...about, ...this.#timing(), ...changes });
    this.#made.push(call());
    return call;
  }

  /** Waits, for as long as the list may lag, until it holds exactly these refs. */
  async expectListed(labels: Readonly<Record<string, string>>, refs: readonly string[]): Promise<void> {
    const giveUpAt = performance.now() + (this.options.listLagMs ?? 0);
    const wanted = [...new Set(refs)].sort().join(", ");
    for (let waitMs = 10; ; waitMs = Math.min(waitMs * 2, 1000)) {
      const isLast = performance.now() >= giveUpAt;
      const listed = (await this.list(labels)).map(({ ref }) => ref).sort();
      if (listed.join(", ") === wanted) return;
      assert.ok(!isLast, `list gave [${listed.join(", ")}], not [${wanted}]`);
      await sleep(waitMs);
    }
  }

  list(labels: Readonly<Record<string, string>> = this.ownLabels): ReturnType<Driver["list"]> {
    return this.driver.list({ labels, signal: this.#timing().signal });
  }

  /** Starts a shell script in the resource, as a runner would. */
  async start(call: ResourceCall, script: string, env = {}, cwd: string | null = null): Promise<Started> {
    assert.ok(this.driver.launch !== undefined, "the driver has no launch");
    const launch = await this.driver.launch({ ...call, launch: { command: ["sh", "-c", script], env, cwd } });
    const [program = "", ...args] = launch.command;
    const child = spawn(program, args, { cwd: launch.cwd, env: { PATH: process.env.PATH, ...launch.env } });
    child.stdin.on("error", () => {});
    await once(child, "spawn");
    const started = { child, exited: once(child, "exit") };
    this.#started.push(started);
    return started;
  }

  /** Runs a shell script in the resource to its end. */
  async run(
    call: ResourceCall,
    script: string,
    given: { readonly input?: string; readonly env?: Record<string, string>; readonly cwd?: string } = {},
  ): Promise<{ code: unknown; stdout: string; stderr: string }> {
    const { child, exited } = await this.start(call, script, given.env, given.cwd);
    child.stdin.end(given.input);
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), exited]);
    return { code, stdout, stderr };
  }

  /** Starts a command through `exec`. Its connection lasts until `signal` aborts, or the probe cleans up. */
  async exec(call: ResourceCall, command: readonly string[], signal?: AbortSignal): Promise<Execution> {
    assert.ok(this.driver.exec !== undefined, "the driver has no exec");
    const connection = AbortSignal.any([this.#over.signal, ...(signal ? [signal] : [])]);
    const execution = await this.driver.exec({ ...call, command, signal: connection });
    execution.exited.catch(() => {});
    return execution;
  }

  /** Fails if this takes longer than a call may. */
  async inTime<A>(what: string, work: Promise<A>, calls = 1): Promise<A> {
    const done = new AbortController();
    const overdue = sleep(calls * this.#callMs, undefined, { signal: done.signal });
    return Promise.race([work, overdue.then(() => assert.fail(`${what} did not end in time`))]).finally(() =>
      done.abort(),
    );
  }

  /** Destroys what was acquired, and whatever else carries our label. A broken driver may leave some behind. */
  async cleanUp(): Promise<void> {
    this.#over.abort();
    for (const { child } of this.#started) child.kill("SIGKILL");
    const destroyAll = async (): Promise<void> => {
      const unclaimed = (await this.list().catch(() => []))
        .filter(({ ref, labels }) => hasLabels(labels, this.ownLabels) && !this.#made.some((call) => call.ref === ref))
        .map(({ ref, labels }) => ({
          ...this.request({ tenant: labels[labelKeys.tenant] ?? "probe", lease: labels[labelKeys.lease] ?? "unknown" }),
          ref,
        }));
      const last = { ...this.#timing(), generation: Number.MAX_SAFE_INTEGER };
      await Promise.allSettled([...this.#made, ...unclaimed].map((call) => this.driver.destroy({ ...call, ...last })));
    };
    await this.inTime("cleaning up", destroyAll(), 2).catch(() => {});
  }

  get #callMs(): number {
    return this.options.callMs ?? 30_000;
  }

  #timing(): Pick<ResourceCall, "operationId" | "deadline" | "signal"> {
    const callMs = this.#callMs;
    return { operationId: randomUUID(), deadline: Date.now() + callMs, signal: AbortSignal.timeout(callMs) };
  }
}

/** Fails unless the call is refused as stale. */
export async function expectStale(what: string, answer: Promise<unknown>): Promise<void> {
  const outcome = await answer.then(
    () => "was accepted",
    (error: unknown) => (error instanceof DriverError && error.reason === "stale" ? null : `threw ${String(error)}`),
  );
  assert.ok(outcome === null, `${what} ${outcome}; it should throw DriverError("stale")`);
}
