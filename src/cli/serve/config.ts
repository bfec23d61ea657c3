import { existsSync } from "node:fs";
import module from "node:module";
import { basename, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { resolveOptions } from "../../api/options.ts";
import { Line } from "../../machines/core/text.ts";
import { embeddedUrl } from "../../postgres/url.ts";
import { between, parse } from "../../scalars.ts";
import type { ServeConfig } from "../define-config.ts";
import { type Failure, failure, misuse, toFailure } from "../failure.ts";

/** The flags that say which database and configuration to use. */
export interface Given {
  readonly databaseUrl: string | undefined;
  readonly config: string | undefined;
}

const defaultFile = "moorline.config.ts";
/** Stands in for the embedded database while the other options are checked. */
const unstartedUrl = embeddedUrl("/unstarted/socket");

const setByServe = Schema.optional(Schema.Never.annotate({ message: "is set by moorline serve, not in this file" }));
const Serving = Schema.Struct({
  port: Schema.optional(between(0, 65_535)),
  bind: Schema.optional(Line),
  allowedHosts: Schema.optional(Schema.Array(Line)),
  dataDir: setByServe,
  supervise: setByServe,
  toolsUrl: setByServe,
});

/** The file is a module whatever the package around it says, and its `moorline` is the one that is running. */
async function importConfig(file: string): Promise<unknown> {
  const own = import.meta.url.endsWith(".ts") ? ["moorline-source"] : [];
  const hooks = module.registerHooks({
    resolve(specifier, context, next) {
      if (/^moorline(\/|$)/.test(specifier))
        return next(specifier, { parentURL: import.meta.url, conditions: [...own, ...context.conditions] });
      const found = next(specifier, context);
      return found.url.endsWith(".ts") ? { ...found, format: "module-typescript" } : found;
    },
  });
  const loaded = import(pathToFileURL(resolve(file)).href) as Promise<{ default?: unknown }>;
  return (await loaded.finally(() => hooks.deregister())).default;
}

/** What a configuration threw as it loaded, with the line if its stack has one. */
function thrownBy(file: string, error: unknown): Failure {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  const line = /^:\d+/.exec(stack.split(basename(file))[1] ?? "")?.[0] ?? "";
  return failure(`${file}${line}: ${toFailure(error).message}`);
}

const readConfig = Effect.fnUntraced(function* (file: string) {
  const inFile = (error: unknown) => failure(`${file}: ${toFailure(error).message}`);
  if (!existsSync(file)) return yield* inFile("there is no such file; check --config");
  const config = yield* Effect.tryPromise({ try: () => importConfig(file), catch: (error) => thrownBy(file, error) });
  if (Object.prototype.toString.call(config) !== "[object Object]")
    return yield* inFile("must end with export default defineConfig({ … })");
  const entries = Object.entries(config as ServeConfig).filter(([, value]) => value !== undefined);
  const part = (serving: boolean) => Object.fromEntries(entries.filter(([key]) => key in Serving.fields === serving));
  yield* Effect.mapError(parse(Serving, part(true)), inFile);
  yield* Effect.mapError(resolveOptions({ databaseUrl: unstartedUrl, ...part(false) }), inFile);
  return Object.fromEntries(entries) as ServeConfig;
});

/** The checked configuration. Its database URL is the flag's, the environment's or the file's, in that order. */
export const loadConfig: (given: Given, home?: string | null) => Effect.Effect<ServeConfig, Failure> =
  Effect.fnUntraced(function* (given, home) {
    const usual = join(home ?? ".", defaultFile);
    const config = given.config !== undefined || existsSync(usual) ? yield* readConfig(given.config ?? usual) : {};
    const databaseUrl = given.databaseUrl ?? (process.env.MOORLINE_DATABASE_URL || undefined);
    if (databaseUrl === undefined) return config;
    const origin = given.databaseUrl === undefined ? "MOORLINE_DATABASE_URL" : "--database-url";
    yield* Effect.mapError(resolveOptions({ databaseUrl }), ({ message }) =>
      misuse(message.replace("databaseUrl", origin)),
    );
    return { ...config, databaseUrl };
  });

/** The part of a configuration that is the library's options. */
export function libraryOptions(config: ServeConfig): Omit<ServeConfig, "port" | "bind" | "allowedHosts"> {
  const { port: _port, bind: _bind, allowedHosts: _hosts, ...options } = config;
  return options;
}
