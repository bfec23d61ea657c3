import * as Effect from "effect/Effect";
import { Config } from "../config.ts";
import type { MoorlineError } from "../errors.ts";
import { hookNames } from "../hooks.ts";
import { liveness } from "../process/identity.ts";
import { claimants, expireClaims } from "../sql/claims.ts";
import { Database } from "../sql/database.ts";
import { writeSetting } from "../sql/settings.ts";
import { Hosted } from "./hosted.ts";
import { Node } from "./node.ts";

type Duty = Effect.Effect<void, MoorlineError, Config | Database | Node | Hosted>;

/** Stores the node's hooks and whatever its kinds declare, which commands in other processes must know of. */
export const declareAbilities: Duty = Effect.gen(function* () {
  const { hooks } = yield* Config;
  const { run } = yield* Database;
  const node = yield* Node;
  const own = hookNames.filter((name) => hooks?.[name] !== undefined);
  // The database adds them to those that it has.
  if (own.some((name) => !node.settings.hooks?.includes(name)))
    yield* run(writeSetting, { name: "hooks", value: own, wake: true });
  for (const { declare } of Object.values(yield* Hosted)) if (declare) yield* declare;
});

const isDead = (node: string) => liveness(JSON.parse(node)) === "dead";

/** Does not wait for the claims of an earlier process on this machine to expire, if that process is provably dead. */
export const expireDeadClaims: Duty = Effect.gen(function* () {
  const { claimTtlMs: ttlMs } = yield* Config;
  const { run } = yield* Database;
  const { settings } = yield* Node;
  const reach = { ttlMs: Math.max(ttlMs, 60_000) };
  const nodes = ((yield* run(claimants, reach)) ?? []).filter(isDead);
  if (nodes.length > 0) yield* run(expireClaims, { ...reach, nodes });
  for (const name of Object.keys(settings)) {
    const follower = /^follower\/(.+)$/.exec(name)?.[1];
    if (follower !== undefined && isDead(follower))
      yield* run(writeSetting, { name: `follower/${follower}`, value: null });
  }
});
