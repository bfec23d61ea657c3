import * as Effect from "effect/Effect";
import { classAndCode } from "../causes.ts";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import { isEmbedded } from "../postgres/url.ts";
import { Unusable } from "../sql/connection/parameters.ts";
import { readTarget, type Target } from "../sql/connection/target.ts";
import type { Options } from "./options.ts";

/** Where the pool and the listener connect, and how. */
export function resolveTargets(options: Options): Fx<{ readonly database: Target; readonly listener: Target }> {
  const { databaseUrl, listenUrl = databaseUrl, databaseTls: tls, databasePassword: password } = options;
  const read = (name: string, url: string) =>
    Effect.try({
      // The `PG*` variables are meant for some other server than the one that we started.
      try: () => readTarget(url, isEmbedded(url) ? {} : process.env, { tls, password }),
      catch: (thrown) => {
        const unread = `a file that it needs cannot be read (${classAndCode(thrown).errorCode})`;
        return refusal("invalid_options", `${name}: ${thrown instanceof Unusable ? thrown.message : unread}`);
      },
    });
  return Effect.all({ database: read("databaseUrl", databaseUrl), listener: read("listenUrl", listenUrl) });
}
