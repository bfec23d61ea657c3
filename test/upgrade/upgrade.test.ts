import { expect, test } from "vitest";
import { openSite } from "./site.ts";
import { leaveWork, wakeInMs } from "./work.ts";

test.for([
  { signal: "SIGTERM", postgres: "embedded" },
  { signal: "SIGKILL", postgres: "shared" },
] as const)("all that the release leaves at $signal, in $postgres Postgres, is carried on", async (how, context) => {
  const site = await openSite(context, how.postgres);
  const old = await site.serve("release");
  const { token } = site.shell.connection();
  const work = await leaveWork(site, old, "old");
  await old.stop(how.signal);

  const node = await site.serve("present");
  expect(site.shell.connection().token).toBe(token);
  await site.advance(0.75 * wakeInMs, node);
  await node.post("gc");
  work.expectKept();

  await work.carryOn(node.post);
  await site.advance(0.25 * wakeInMs, node);
  await work.expectCarriedOn(node);
  expect(await site.shell.text(`${site.programs.release} run --task cli --wait -- echo hello`)).toBe("hello\n");
  await site.expectRest(node);
  await site.expectNoHarm();
});
