import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import type * as Scope from "effect/Scope";
import { resolveOptions } from "../../api/options.ts";
import { Config } from "../../config.ts";
import type { MoorlineError } from "../../errors.ts";
import { Database } from "../../sql/database.ts";
import type { ServeConfig } from "../define-config.ts";
import { libraryOptions } from "./config.ts";

/** Connects as a supervisor would, but migrates and starts nothing. */
export function connect(
  config: ServeConfig,
  databaseUrl: string,
): Effect.Effect<Database["Service"], MoorlineError, Scope.Scope> {
  const options = Layer.effect(Config, resolveOptions({ ...libraryOptions(config), databaseUrl }));
  return Effect.map(Layer.build(Layer.provide(Database.layer, options)), Context.get(Database));
}
