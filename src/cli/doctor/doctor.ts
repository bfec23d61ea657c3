import { existsSync } from "node:fs";
import { access, constants } from "node:fs/promises";
import { dirname } from "node:path";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Health } from "../../api/views.ts";
import { diskProblemOf } from "../../disk-health.ts";
import { type Driver, DriverError, labelKeys } from "../../drivers/driver.ts";
import { driverFailures } from "../../machines/lease/failure.ts";
import { findBinaries } from "../../postgres/binaries.ts";
import { self } from "../../process/identity.ts";
import { runGit } from "../../providers/git/run.ts";
import { paths } from "../data-dir.ts";
import type { ServeConfig } from "../define-config.ts";
import { type Failure, failure, toFailure } from "../failure.ts";
import { attempt, type Invocation } from "../invocation.ts";
import { type Given, loadConfig } from "../serve/config.ts";
import { reachEmbedded } from "../serve/embedded.ts";
import { showProgress } from "../terminal.ts";
import { table } from "../text.ts";
import { type Check, check, type Finding, fail, ok, warn } from "./check.ts";
import { checkDatabase } from "./database.ts";

const oldestGit = "2.39";

function judge(cli: Invocation, { problems, drained, listener, host, drivers, providers }: Health): Finding {
  if (problems.length > 0) return fail(`${problems.join(", and ")}; see its log`);
  if (drained) return warn(`it is drained; to go on: ${cli.command("resume")}`);
  const said = `${listener} as ${host}, with the drivers ${drivers.join(", ")} and the providers ${providers.join(", ")}`;
  return listener === "polling" ? warn(said) : ok(said);
}

function supervisor(cli: Invocation): Effect.Effect<Finding, Failure> {
  return attempt(() => cli.client.get("node/health", {})).pipe(
    Effect.map((health) => judge(cli, health)),
    Effect.catchIf(
      ({ code }) => code === "unreachable" && cli.url === undefined,
      ({ message }) => Effect.succeed(warn(message)),
    ),
  );
}

const database = Effect.fnUntraced(
  function* (config: ServeConfig, { dataDir, url }: Invocation) {
    if (config.databaseUrl !== undefined) return yield* checkDatabase(config, config.databaseUrl);
    if (url === undefined && existsSync(paths.postgres(dataDir)))
      return yield* checkDatabase(config, yield* reachEmbedded(dataDir));
    if (url !== undefined || existsSync(paths.identity(dataDir)))
      return [{ name: "connection", ...warn("not checked; pass the supervisor's --database-url") }];
    const { major, directory } = yield* attempt(() => findBinaries(null));
    return [
      { name: "connection", ...ok(`no database yet; serve will make one with Postgres ${major} from ${directory}`) },
    ];
  },
  Effect.scoped,
  Effect.catch((error) => Effect.succeed([{ name: "connection", ...fail(toFailure(error).message) }])),
);

/** A line only when something is wrong. A directory that `serve` has yet to make is judged by where it would be. */
function disk({ dataDir, url }: Invocation): Check[] {
  const nearest = (path: string): string => (existsSync(path) ? path : nearest(dirname(path)));
  const problem = url === undefined ? diskProblemOf(nearest(dataDir)) : null;
  return problem === null
    ? []
    : [{ name: "disk", ...fail(`${problem}; no run can start until ${dataDir} can be written`) }];
}

const git = Effect.promise(async () => {
  const version = /\d+\.\d+[.\d]*/.exec(await runGit(["--version"]).catch(() => ""))?.[0];
  return version !== undefined && version.localeCompare(oldestGit, "en", { numeric: true }) >= 0
    ? ok(version)
    : warn(`${version ?? "not found"}; workspaces need git ${oldestGit} or newer`);
});

/** Listing is the one call that proves a driver's SDK, address and key, and changes nothing. */
function reach(driver: Driver): Effect.Effect<Finding> {
  return Effect.promise(async (signal) => {
    try {
      await driver.list({ labels: { [labelKeys.database]: "doctor" }, signal });
      return ok("it answers");
    } catch (error) {
      // A provider's own words may hold a key.
      return fail(
        error instanceof DriverError ? driverFailures[error.reason].message : "it failed to list its resources",
      );
    }
  });
}

const examine = Effect.fnUntraced(function* (given: Given, cli: Invocation) {
  yield* Effect.acquireRelease(
    Effect.sync(() => showProgress("Checking")),
    (end) => Effect.sync(end),
  );
  const config = yield* loadConfig(given, cli.home);
  const probes = [
    check("supervisor", supervisor(cli)),
    database(config, cli),
    Effect.sync(() => disk(cli)),
    check("git", git),
    ...(config.drivers ?? []).map((driver) => check(`driver ${driver.name}`, reach(driver))),
  ];
  const sandboxes = config.drivers?.some(({ name }) => name === "local") ? [] : [check("driver local", local(cli))];
  return (yield* Effect.all([...probes, ...sandboxes], { concurrency: "unbounded" })).flat() as Check[];
}, Effect.scoped);

/** Asking the local driver would make its directory, so only what it needs is tried. */
function local({ dataDir }: Invocation): Effect.Effect<Finding, Failure> {
  return attempt(async () => {
    self();
    if (existsSync(dataDir)) await access(dataDir, constants.W_OK);
    return ok(`its sandboxes go in ${dataDir}`);
  });
}

/** Prints what it found, and fails if any of that would keep a supervisor from working. */
export const doctor: (given: Given, cli: Invocation) => Effect.Effect<void, Failure, Scope.Scope> = Effect.fnUntraced(
  function* (given, cli) {
    const checks = yield* examine(given, cli);
    const failed = checks.filter(({ status }) => status === "fail").map(({ name }) => name);
    const lines = table(checks.map(({ status, name, detail }) => [status, name, detail]));
    yield* attempt(() => cli.print({ ok: failed.length === 0, checks }, ...lines));
    if (failed.length > 0) yield* failure(`these checks failed: ${failed.join(", ")}`);
  },
);
