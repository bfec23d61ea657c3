import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { onTestFinished } from "vitest";
import type { Exit, Runner } from "../../src/machines/run/runner.ts";
import { orNull } from "../../src/process/errors.ts";
import type { Turn } from "../../src/runner/runners.ts";
import { type Exec, makeSandboxes, type Sandbox } from "../../src/sandbox/index.ts";
import type { Timing } from "../../src/sandbox/node/connection.ts";
import { identity, signal } from "../runner/rig.ts";
import { type RemoteDriverOptions, remoteDriver } from "../support/remote-driver.ts";

interface Claim {
  readonly epoch?: number;
  readonly holder?: string;
  readonly generation?: number;
  readonly signal?: AbortSignal;
}

/** One node's `use`, on the site's sandbox. */
export type Use = <A>(work: (sandbox: Sandbox) => Promise<A>, claim?: Claim) => Promise<A>;

/** One sandbox, and any number of nodes that reach it. All goes when the test ends. */
export async function openSite(options: Partial<RemoteDriverOptions> = {}) {
  const directory = mkdtempSync(join(tmpdir(), "moorline-sandbox-"));
  const driver = remoteDriver({ directory, ...options });
  const nodes: { close(): Promise<void> }[] = [];
  onTestFinished(async () => {
    await driver.dispose();
    await Promise.all(nodes.map((each) => each.close()));
    rmSync(directory, { recursive: true, force: true });
  });
  const box = driver.sandbox("box");
  await box.make({});

  // The driver is told one generation throughout, so that what refuses an earlier one is the porter.
  const call = { operationId: "exec", run: null, agent: null, generation: 1 };
  const exec: Exec = (address, command, signal) =>
    driver.exec({ ...address, ...call, deadline: Date.now() + 60_000, command, signal });

  function node(timing: Partial<Timing> = {}, through = exec): Use & { close(): Promise<void> } {
    const sandboxes = makeSandboxes(through, timing);
    nodes.push(sandboxes);
    const use: Use = (work, { epoch = 1, holder = "run/a", generation = 1, ...claim } = {}) => {
      const address = { tenant: "t", lease: "lease", driver: "remote", ref: box.ref, generation };
      return sandboxes.use(address, { holder, epoch }, claim.signal ?? signal, work);
    };
    return Object.assign(use, { close: () => sandboxes.close() });
  }

  const commandOf = (pid: number) => orNull(() => readFileSync(`/proc/${pid}/cmdline`, "utf8")) ?? "";
  return {
    box,
    exec,
    node,
    use: node(),
    /** Its processes whose command line holds `text`. */
    running: (text: string) => box.processes().filter(({ pid }) => commandOf(pid).includes(text)),
    log: (run = "a") => orNull(() => readFileSync(logPath(box, run), "utf8")) ?? "",
  };
}

export const logPath = ({ home }: { readonly home: string }, run = "a") => join(home, ".moorline/logs", `${run}.log`);

export function turnOf(sandbox: Sandbox, command: readonly string[], change: Partial<Turn> = {}): Turn {
  return {
    identity: identity("a"),
    launch: { command, env: {}, cwd: sandbox.home },
    acp: null,
    logPath: logPath(sandbox, change.identity?.run),
    deadlineInMs: null,
    noProgressMs: null,
    lingerMs: 60_000,
    tools: null,
    ...change,
  };
}

export const spawn = ({ runners, home }: Sandbox): Promise<Runner> =>
  runners.spawn({ directory: join(home, ".moorline/runners/runner"), identity: identity("a") }, signal);

/** Starts a runner on a command, or on a shell's script. */
export async function start(sandbox: Sandbox, what: string | string[], change: Partial<Turn> = {}): Promise<Runner> {
  const runner = await spawn(sandbox);
  const command = typeof what === "string" ? ["sh", "-c", what] : what;
  await sandbox.runners.begin(runner, turnOf(sandbox, command, change), signal);
  return runner;
}

export async function ended({ runners }: Sandbox, runner: Runner, run = "a"): Promise<Exit> {
  for (let session: string | null = null; ; ) {
    const news = await runners.watch(runner, run, session, signal);
    if (news.type === "exited") return news.exit;
    if (news.type !== "checkpoint") throw new Error(`The run is ${news.type}.`);
    session = news.checkpoint.session;
  }
}

/** Follows the log through the porter until it holds `wanted`, and gives it. */
export async function logged(sandbox: Sandbox, wanted: string, run = "a"): Promise<string> {
  let log = Buffer.alloc(0);
  while (!log.includes(wanted)) {
    await sandbox.output.grown(logPath(sandbox, run), log.length, signal);
    log = Buffer.concat([log, await sandbox.output.read(logPath(sandbox, run), log.length, 1 << 20, signal)]);
  }
  return String(log);
}

export const waitFor = (name: string) => `until [ -e ${name} ]; do sleep 0.02; done`;

/** A call that stays open for as long as the connection does. `begun` is told once the porter has it. */
export const waiting =
  (begun: () => unknown = () => {}) =>
  async ({ output, home }: Sandbox) => {
    const never = output.grown(join(home, "never"), 0, signal);
    await Promise.race([never, output.remove(join(home, "never")).then(begun)]);
    await never;
  };

/** An image whose Node is the oldest that we support, which `scripts/toolchain --node20` installs. */
export function withNode20(): Pick<RemoteDriverOptions, "env"> {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const bin = process.env.MOORLINE_NODE20 ?? join(cache, "moorline", "node20", "bin");
  if (!existsSync(bin)) throw new Error("Node 20.9 is missing. Run: scripts/toolchain --node20 true");
  return { env: { PATH: [bin, process.env.PATH].join(delimiter) } };
}
