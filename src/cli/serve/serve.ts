import { existsSync, rmSync } from "node:fs";
import module from "node:module";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import { Moorline } from "../../api/service.ts";
import { handlerFor } from "../../http/handler.ts";
import { nodeListener } from "../../http/node.ts";
import { loopback, resolveMount } from "../../http/options.ts";
import { type Connection, paths, writePrivate } from "../data-dir.ts";
import { type Failure, misuse, toFailure } from "../failure.ts";
import { attempt, type Invocation } from "../invocation.ts";
import { type Given, libraryOptions, loadConfig } from "./config.ts";
import { runEmbedded } from "./embedded.ts";
import { withUsersVariables } from "./environment.ts";
import { identityOf, occupy } from "./home.ts";
import { listen } from "./listen.ts";
import { telemetry } from "./telemetry.ts";

interface Flags extends Given {
  readonly port: number | undefined;
  readonly bind: string | undefined;
  readonly allowHost: readonly string[] | undefined;
  readonly copy: boolean;
}

const defaultPort = 7433;

const announce = Effect.fnUntraced(function* (cli: Invocation, { url, token }: Connection) {
  writePrivate(paths.connection(cli.dataDir), JSON.stringify({ url, token }));
  const dashboard = `${url}/#token=${encodeURIComponent(token)}`;
  // Whoever gave the token knows it, and a service's log is no place for it.
  const shown = process.env.MOORLINE_TOKEN?.trim() && !process.stdout.isTTY ? `${url}/` : dashboard;
  yield* attempt(() =>
    cli.print(
      { url, dashboard, pid: process.pid },
      `Moorline is serving ${cli.dataDir}`,
      `  Dashboard  ${shown}`,
      `  Try        ${cli.command("run --task hello --wait -- echo hello")}`,
    ),
  );
});

/** Starts from the top down. It stops from the bottom up: requests first, then claims, then the database. */
const supervise = Effect.fnUntraced(function* (flags: Flags, cli: Invocation) {
  const { dataDir } = cli;
  const config = yield* loadConfig(flags);
  yield* occupy(dataDir);
  const forget = Effect.sync(() => rmSync(paths.connection(dataDir), { force: true }));
  yield* Effect.acquireRelease(forget, () => forget);
  const identity = identityOf(dataDir);
  const token = process.env.MOORLINE_TOKEN?.trim() || identity.token;
  const port = yield* listen(flags.bind ?? config.bind ?? "127.0.0.1", flags.port ?? config.port ?? defaultPort);
  const named = flags.allowHost ?? config.allowedHosts ?? [];
  const allowedHosts = [...named, ...loopback, new URL(port.url).hostname];
  const mount = yield* Effect.mapError(resolveMount({ token, allowedHosts }), ({ message }) =>
    misuse(message.replace(/^token/, "MOORLINE_TOKEN").replace(/^allowedHosts[.\d]*/, "--allow-host or allowedHosts")),
  );

  const embedded = config.databaseUrl === undefined;
  if (embedded && identity.used && !existsSync(paths.postgres(dataDir)))
    yield* Effect.logWarning("there is no database URL this time, so a new, empty database is made");
  const options = {
    host: identity.host,
    ...libraryOptions(config),
    databaseUrl: config.databaseUrl ?? (yield* runEmbedded(dataDir)),
    copy: flags.copy || config.copy === true,
    dataDir: cli.isDataDirNamed ? dataDir : undefined,
    runEnv: withUsersVariables(config.runEnv),
    toolsUrl: `${port.url}/mcp`,
  };
  const services = yield* Layer.build(Moorline.layer(options));
  yield* port.serve(nodeListener(yield* Effect.provide(handlerFor({ ...mount, dataDir }), services)));

  yield* Effect.annotateLogs(Effect.logInfo("serving"), { url: port.url, host: options.host, dataDir, embedded });
  yield* announce(cli, { url: port.url, token });
  // Otherwise written at exit, which a killed supervisor never reaches, and its successor would start slowly.
  module.flushCompileCache?.();
  process.exitCode = 0;
  return yield* Effect.onInterrupt(Effect.never, () => Effect.logInfo("stopping; runs and sandboxes go on"));
}, Effect.scoped);

/** Supervises and serves until it is interrupted. */
export function serve(flags: Flags, cli: Invocation): Effect.Effect<never, Failure> {
  if (cli.url !== undefined) return Effect.fail(misuse("--url: is for clients; serve takes --bind and --port"));
  return supervise(flags, cli).pipe(Effect.mapError(toFailure), Effect.provide(telemetry(cli.json)));
}
