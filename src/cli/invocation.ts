import { basename, dirname, resolve } from "node:path";
import * as Flag from "effect/cli/Flag";
import * as GlobalFlag from "effect/cli/GlobalFlag";
import * as Effect from "effect/Effect";
import { flagsFor, withFlags } from "../api/command-line.ts";
import { plural } from "../api/plural.ts";
import { quote } from "../shell.ts";
import { Client } from "./client.ts";
import { defaultDataDir, readConnection } from "./data-dir.ts";
import { Failure, failure, misuse, toFailure } from "./failure.ts";
import { findDataDir } from "./finding.ts";
import { optional, text, toggle } from "./flags.ts";
import { print } from "./terminal.ts";

const DataDir = GlobalFlag.Setting("data-dir")({
  flag: text("data-dir", "DIR", `The supervisor's directory (default: ${defaultDataDir}, here or above)`).pipe(
    Flag.filter(
      (given) => given !== "",
      () => "a directory",
    ),
    optional,
  ),
});
const Json = GlobalFlag.Setting("json")({ flag: toggle("json", "Print the result as one JSON value") });
const Url = GlobalFlag.Setting("url")({
  flag: optional(text("url", "URL", "A remote supervisor, whose token is in MOORLINE_TOKEN")),
});
const Tenant = GlobalFlag.Setting("tenant")({ flag: optional(text("tenant", "NAME", "The tenant to act in")) });

/** The flags that every command takes, before or after its name. */
export const globalFlags = [DataDir, Json, Url, Tenant] as const;
type Globals = Effect.Services<(typeof globalFlags)[number]>;

/** The program as it was started, since in a checkout or under npx there is no `moorline` on the PATH. */
export function programName(): string {
  const [, script = ""] = process.argv;
  if (basename(script) !== "moorline") return `${quote(process.argv0)} ${quote(script)}`;
  return script.includes("/node_modules/.bin/") ? "npx moorline" : "moorline";
}

/** One use of the program: where it points, and how it answers. */
export class Invocation {
  /** Absolute. */
  readonly dataDir: string;
  readonly isDataDirNamed: boolean;
  /** The directory that a supervisor was started in, if that was found above this one. Its configuration is there. */
  readonly home: string | null;
  readonly json: boolean;
  readonly url: string | undefined;
  readonly tenant: string | undefined;
  readonly client: Client;
  /** What leads another command to the same supervisor and tenant. */
  readonly flags: readonly string[];

  constructor(
    given: { json: boolean } & Record<"dataDir" | "url" | "tenant", string | undefined>,
    found: string | null,
  ) {
    const { url, tenant, dataDir = defaultDataDir } = given;
    this.dataDir = found ?? resolve(dataDir);
    this.home = found !== null && basename(found) === defaultDataDir ? dirname(found) : null;
    this.isDataDirNamed = given.dataDir !== undefined;
    this.json = given.json;
    this.url = url;
    this.tenant = tenant;
    this.flags = flagsFor({ url, dataDir: dataDir === defaultDataDir ? undefined : this.dataDir, tenant });
    const advice = url ? "check --url, and that it is running" : `start one with: ${this.#serveCommand(found)}`;
    this.client = new Client({ tenant, advice, locate: () => (url ? remote(url) : this.#local(advice)) });
  }

  /** `serve` looks nowhere else for its directory, so it has to be led to one that was found. */
  #serveCommand(found: string | null): string {
    if (this.home !== null) return `cd ${quote(this.home)} && ${this.command("serve")}`;
    return this.command(found === null ? "serve" : `serve --data-dir ${quote(found)}`);
  }

  #local(advice: string) {
    const connection = readConnection(this.dataDir);
    if (connection !== null) return connection;
    const message = `no supervisor is running in ${this.dataDir}; ${advice}`;
    throw new Failure({ message, code: "unreachable", retryable: true });
  }

  /** Whether the supervisor shares this machine's files. */
  get isLocal(): boolean {
    return this.url === undefined || /^(localhost|127\.0\.0\.1|\[::1\])$/.test(URL.parse(this.url)?.hostname ?? "");
  }

  /** A command line that reaches the same supervisor and tenant. `words` are already quoted. */
  command(words: string): string {
    return withFlags(`moorline ${words}`, this.flags, programName());
  }

  print(value: unknown, ...lines: string[]): Promise<void> {
    return print(this.json, value, lines);
  }
}

function remote(given: string) {
  const url = URL.parse(given.trim());
  if (url === null || !/^https?:$/.test(url.protocol) || url.password) {
    throw misuse("--url: must be an address such as http://127.0.0.1:7433, with no password in it");
  }
  const token = process.env.MOORLINE_TOKEN?.trim();
  if (!token) throw misuse("--url needs MOORLINE_TOKEN: set it to the token in that supervisor's connection.json");
  return { url: url.origin + url.pathname.replace(/\/+$/, ""), token };
}

const globals = Effect.all({ dataDir: DataDir, json: Json, url: Url, tenant: Tenant });

/** For a command that starts a supervisor: unless it is told where, it does so here. */
export const invocationHere: Effect.Effect<Invocation, never, Globals> = Effect.map(
  globals,
  (given) => new Invocation(given, null),
);

/** For any other command: unless it is told where the supervisor is, it looks for it. */
export const invocation: Effect.Effect<Invocation, never, Globals> = Effect.flatMap(globals, (given) =>
  Effect.promise(
    async () => new Invocation(given, (given.dataDir ?? given.url) === undefined ? await findDataDir() : null),
  ),
);

/** Runs a Promise. Whatever it throws becomes one line. */
export function attempt<A>(work: (signal: AbortSignal) => PromiseLike<A>): Effect.Effect<A, Failure> {
  return Effect.tryPromise({ try: work, catch: toFailure });
}

/** The flags whose names are not those of the API's fields. */
const flagOf: Readonly<Record<string, string>> = {
  id: "task",
  taskId: "task",
  parentTaskId: "parent",
  secrets: "secret",
  repository: "repo",
  baseRef: "base",
  serviceName: "service",
  externalRef: "ref",
  recoveryPolicy: "recovery",
};

/** Has a refusal of input name the flag that was typed, where it names a field. */
function inFlags(refused: Failure, input: object): Failure {
  const [, field = "", said] = /^(?:leases\.0\.|acp\.)?(\w+)[.\d]*: (.*)/s.exec(refused.message) ?? [];
  const name = flagOf[field] ?? field;
  if (refused.code !== "invalid_input" || !(name in input)) return refused;
  const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
  return process.argv.some((word) => word.split("=")[0] === flag) ? misuse(`${flag}: ${said}`) : refused;
}

function withListing(refused: Failure, cli: Invocation): Failure {
  const kind = refused.code === "not_found" ? /^there is no (\w+) /.exec(refused.message)?.[1] : undefined;
  return kind === undefined ? refused : failure(`${refused.message}; see ${cli.command(`list ${plural(kind)}`)}`);
}

/** A command's handler, written with Promises. */
export function handler<Input extends object>(
  handle: (input: Input, cli: Invocation) => Promise<void>,
): (input: Input) => Effect.Effect<void, Failure, Globals> {
  return (input) =>
    Effect.flatMap(invocation, (cli) =>
      Effect.mapError(
        attempt(() => handle(input, cli)),
        (refused) => withListing(inFlags(refused, input), cli),
      ),
    );
}
