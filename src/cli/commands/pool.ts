import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import { failure } from "../failure.ts";
import { argument, duration, optional, text } from "../flags.ts";
import { handler, type Invocation } from "../invocation.ts";
import { span, table } from "../text.ts";
import { spec } from "./run-flags.ts";

const poolId = argument("name", "The pool's name");

const set = Command.make(
  "set",
  {
    poolId,
    size: Flag.Int("size").pipe(Flag.withMetavar("N"), Flag.withDescription("How many sandboxes to keep ready")),
    driver: Flag.withDefault(text("driver", "NAME", "Whose sandboxes they are (default: local)"), "local"),
    spec: optional(spec),
    maxAge: duration("max-age", "How long one is kept before it is replaced (default: 1 hour)"),
  },
  handler(async (given, cli) => {
    const { drivers } = await cli.client.get("node/health", {});
    if (!drivers.includes(given.driver))
      throw failure(`there is no driver ${given.driver}; there are ${drivers.join(", ")}`);
    const made = await cli.client.post("pools/set", given);
    await cli.print(made, `The pool ${made.poolId} keeps ${made.size} ready. See: ${cli.command("pool list")}`);
  }),
).pipe(Command.withDescription("Make a pool, or change one"));

const remove = Command.make(
  "remove",
  { poolId },
  handler(async (given, cli) => {
    await cli.print(
      await cli.client.post("pools/remove", given),
      `Removed the pool ${given.poolId}. Its sandboxes are being destroyed.`,
    );
  }),
).pipe(Command.withDescription("Remove a pool, and destroy the sandboxes that it still has"));

async function show(_: unknown, cli: Invocation): Promise<void> {
  const pools = await cli.client.get("pools/list", {});
  const rows = pools.map(({ poolId: name, driver, ready, size, maxAgeMs, failure: why, ...rest }) => [
    name,
    driver,
    `${ready} of ${size}`,
    span(maxAgeMs),
    JSON.stringify(rest.spec),
    why ?? "",
  ]);
  await cli.print(
    pools,
    ...(rows.length === 0
      ? ["There are no pools."]
      : table([["POOL", "DRIVER", "READY", "MAX AGE", "SPEC", "FAILURE"], ...rows])),
  );
}

const list = Command.make("list", {}, handler(show)).pipe(Command.withDescription("Show the pools"));

export const pool = Command.make("pool", {}, handler(show)).pipe(
  Command.withDescription("Keep fresh sandboxes ready for runs"),
  Command.withSubcommands([set, remove, list]),
);
