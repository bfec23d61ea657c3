import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { Client } from "../src/cli/client.ts";
import { type Container, childOf, startContainer } from "./container.ts";
import { env, patienceMs, sh, Violation, within } from "./shell.ts";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));

/** Where the data directory is: on a disk of its own, or in the repository, by default or by name. */
export const layouts = [
  "apart",
  "apart, with the repository by URL",
  "in the project",
  "named, in the project",
] as const;
export type Layout = (typeof layouts)[number];

export interface Setup {
  readonly directory: string;
  readonly databaseUrl: string;
  readonly layout: Layout;
  readonly sabotage: string;
}

/** Small disks, a repository with its remote, and `moorline serve` in a pid namespace that stands for a container. */
export class Machine {
  readonly setup: Setup;
  readonly disks: string;
  readonly origin: string;
  repository: string;
  dataDir: string;
  readonly client: Client;
  /** The workspace of each task that has had one. */
  readonly workspaces = new Map<string, string>();
  #url = "";
  #container: Container | null = null;
  #supervisor: ChildProcess | null = null;

  constructor(setup: Setup) {
    this.setup = setup;
    this.disks = join(setup.directory, "disks");
    this.origin = join(this.disks, "origin.git");
    this.repository = join(this.disks, "one", "project");
    const inProject = { "in the project": ".moorline", "named, in the project": "data" }[setup.layout as string];
    this.dataDir = inProject ? join(this.repository, inProject) : join(this.disks, "two", "data");
    this.client = new Client({ locate: () => ({ url: this.#url, token: this.#env.MOORLINE_TOKEN }), advice: "" });
  }

  /** The repository, as `run --repo` would be given it. */
  get source(): string {
    return this.setup.layout.endsWith("URL") ? `file://${this.repository}` : this.repository;
  }

  /** Where a sandbox or checkout is now, given a path that it once had. */
  async present(path: string): Promise<string> {
    const inside = /\/(sandboxes|workspaces)\/.*/.exec(path)?.[0];
    return inside === undefined ? path : sh("realpath -m $1", join(this.dataDir, inside));
  }

  get #env() {
    const { directory, databaseUrl, sabotage } = this.setup;
    return {
      ...env,
      HOME: directory,
      XDG_STATE_HOME: join(this.disks, "one", "state"),
      NODE_COMPILE_CACHE: here("../node_modules/.cache/accidents"),
      MOORLINE_DATABASE_URL: databaseUrl,
      MOORLINE_TOKEN: "a-token-for-accidents-and-nothing-else",
      ACCIDENTS_SABOTAGE: sabotage,
      ACCIDENTS_DATA_DIR: this.dataDir,
    };
  }

  async build(): Promise<void> {
    for (const disk of ["one", "two"]) {
      mkdirSync(join(this.disks, disk), { recursive: true });
      await sh("mount -t tmpfs -o size=8m tmpfs $1", join(this.disks, disk));
    }
    await sh(
      `git init -q --template= -b main $1; cd $1
       echo start > tracked.txt; echo '*.log' > .gitignore; echo 'tracked.txt merge=union' > .gitattributes
       git add --all; git commit -qm Start; git clone -q --template= --bare . $2; git remote add origin $2; git fetch -q`,
      this.repository,
      this.origin,
    );
    await this.serve();
  }

  /** Starts a supervisor, and a container for it if there is none. */
  async serve(): Promise<void> {
    this.#container ??= await startContainer();
    const isDefault = this.dataDir === join(this.repository, ".moorline");
    const place = isDefault ? [] : ["--data-dir", this.dataDir];
    const serve = [here("../src/main.ts"), "serve", "--json", "--port=0", "--config", here("config.ts"), ...place];
    const inPlace = ["env", `--chdir=${isDefault ? this.repository : "/"}`, process.execPath];
    const supervisor = this.#container.start([...inPlace, ...serve], this.#env);
    this.#supervisor = supervisor;
    const log = join(this.setup.directory, "supervisor.log");
    let said = "";
    supervisor.stderr.on("data", (chunk: Buffer) => {
      said = String(chunk);
      appendFileSync(log, chunk);
    });
    const [announced] = (await Promise.race([once(supervisor.stdout, "data"), once(supervisor, "close")])) as unknown[];
    if (!(announced instanceof Buffer)) throw new Violation("crashed", `serve did not start: ${said.trim()}`);
    this.#url = (JSON.parse(String(announced)) as { url: string }).url;
  }

  get isServing(): boolean {
    return this.#supervisor !== null;
  }

  get hasCrashed(): boolean {
    return this.#supervisor !== null && (this.#supervisor.exitCode ?? this.#supervisor.signalCode) !== null;
  }

  /** Ends the supervisor alone. Its runners go on. */
  async stop(signal: "SIGTERM" | "SIGKILL"): Promise<void> {
    if (this.#supervisor === null) return;
    if (this.hasCrashed) throw new Violation("crashed", "serve ended by itself");
    process.kill(childOf(this.#supervisor), signal);
    if (!(await within(patienceMs, () => this.hasCrashed))) throw new Violation("stuck", `serve outlived ${signal}`);
    this.#supervisor = null;
  }

  async dropContainer(): Promise<void> {
    const container = this.#container;
    if (container === null) return;
    [this.#container, this.#supervisor] = [null, null];
    await container.end();
  }

  /** Pastes a command line into a shell. Gives what it complained of, or null. */
  async paste(line: string): Promise<string | null> {
    const script = join(this.setup.directory, "pasted.sh");
    writeFileSync(
      script,
      `moorline() { "${process.execPath}" "${here("../src/main.ts")}" --data-dir "${this.dataDir}" "$@"; }\n${line}\n`,
    );
    const shell = spawn("sh", [script], { env: this.#env, cwd: "/", stdio: ["ignore", "ignore", "pipe"] });
    const [complaint, [code]] = await Promise.all([text(shell.stderr), once(shell, "close")]);
    return code === 0 ? null : complaint.trim();
  }

  async takeDown(): Promise<void> {
    await this.dropContainer();
    for (const disk of ["one", "two"]) await sh("umount --lazy $1 || true", join(this.disks, disk));
  }
}
