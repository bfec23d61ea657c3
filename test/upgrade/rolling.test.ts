import { expect, test } from "vitest";
import { pacing } from "../../src/limits.ts";
import { type Node, openSite, type Site } from "./site.ts";
import { leaveWork, together, type Work, wakeInMs } from "./work.ts";

const newer = { code: "unreadable", message: expect.stringMatching(/was written by a newer Moorline/) };

/** Sends each command to the old node first, as a load balancer may. What it cannot read goes to the new one. */
function through(old: Node, node: Node): Node["post"] {
  return async (path, input) => {
    const { status, body } = await old.attempt(path, input);
    if (status === 200) return body;
    expect(body.error).toMatchObject(newer);
    return node.post(path, input);
  };
}

/** Gives the old node every chance to do harm: time passes, it collects, and it is told to retry all that is newer. */
async function provoke(site: Site, old: Node, work: Work): Promise<void> {
  await site.advance(0.75 * wakeInMs, old);
  // It is refused part-way if the new node takes up a checkout that it asked about, and passes over that one next time.
  await through(old, old)("gc");
  // Every snapshot of the release has format 1.
  const written = await site.sql<{ kind: string; id: string }>(
    "select kind, id from moorline.entities where (snapshot->>'format')::integer > 1 and kind in ('run', 'lease', 'workspace')",
  );
  for (const target of written) {
    for (const command of ["retry", "discard"])
      expect((await old.attempt(command, target)).body.error).toMatchObject(newer);
  }
  expect(JSON.stringify(await old.status())).not.toMatch(/corrupt|parked/);
  await site.expectReleaseToFallSilent();
  await site.expectNoHarm();
  work.expectKept();
}

async function expectAllCarriedOn(site: Site, node: Node, work: Work): Promise<void> {
  // The old node puts off a message for an entity that it cannot read.
  await site.advance(pacing.undeliverableMs, node);
  await work.expectCarriedOn(node);
  await site.expectRest(node);
  await site.expectNoHarm();
}

test("the release does no harm beside a new node on its own disk, nor when it is restarted there", async (context) => {
  const site = await openSite(context, "shared");
  const first = await site.serve("release");
  const before = await leaveWork(site, first, "old");
  const node = await site.embed();
  const work = together(before, await leaveWork(site, node, "new"));
  await provoke(site, first, work);

  await first.stop("SIGKILL");
  const old = await site.serve("release");
  await work.carryOn(through(old, node));
  await site.advance(0.25 * wakeInMs, old, node);
  await site.expectReleaseToFallSilent();
  await old.stop();
  await expectAllCarriedOn(site, node, work);
});

test("the release does no harm while another machine is upgraded, and its own upgrade ends the deploy", async (context) => {
  const site = await openSite(context, "shared");
  const old = await site.serve("release");
  const before = await leaveWork(site, old, "old");
  const node = await site.serve("present", "other-machine");
  const work = together(before, await leaveWork(site, node, "new"));
  await provoke(site, old, work);

  await work.carryOn(through(old, node));
  await site.advance(0.25 * wakeInMs, old, node);
  await site.expectReleaseToFallSilent();
  await old.stop();
  await expectAllCarriedOn(site, await site.serve("present"), work);
});

test("after a rollback the release takes new work and harms none, and the next upgrade carries all on", async (context) => {
  const site = await openSite(context, "shared");
  await (await site.serve("release")).stop();
  const upgraded = await site.serve("present");
  const before = await leaveWork(site, upgraded, "new");
  await upgraded.stop();

  const old = await site.serve("release");
  const work = together(before, await leaveWork(site, old, "old"));
  await provoke(site, old, work);
  await old.stop();

  const node = await site.serve("present");
  await work.carryOn(node.post);
  await site.advance(0.25 * wakeInMs, node);
  await expectAllCarriedOn(site, node, work);
});
