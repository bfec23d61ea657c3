import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import type { Sandbox } from "../../src/sandbox/index.ts";
import { failure } from "../providers/git/workspace.ts";
import { request, sourceOf } from "../providers/requests.ts";
import { openSite, withNode20 } from "../sandbox/site.ts";
import { sh } from "../support/git.ts";
import { rigOf, type Stored, streamOf } from "./rig.ts";
import { stateOf } from "./state.ts";

test("a checkout goes from one sandbox to another through their porters, on Node 20", async () => {
  const rig = rigOf();
  const asked = (repository = rig.origin) => request({ source: sourceOf(repository), deadline: Date.now() + 600_000 });
  const checkOut =
    (from: Stored | null, repository?: string) =>
    ({ checkouts }: Sandbox) =>
      checkouts.checkOut({
        request: asked(repository),
        saved: from?.saved ?? null,
        read: () => streamOf(from?.bytes ?? Buffer.of()),
        keep: true,
      });
  const [first, second] = [await openSite(withNode20()), await openSite(withNode20())];
  const nowhere = first.use(checkOut(null, join(rig.root, "nowhere")));
  await expect(nowhere).rejects.toMatchObject(failure("repository_out_of_reach"));

  const { path, baseCommit } = await first.use(checkOut(null));
  sh(path, "head -c 3000000 /dev/urandom > big; git add big; git commit -qm Big; head -c 3000000 /dev/urandom > loose");
  let bytes: Buffer = Buffer.of();
  const write = async (stream: ReadableStream) => (bytes = await buffer(stream));
  const saving = await first.use(({ checkouts }) => checkouts.save({ request: asked(), baseCommit, write }));
  expect(saving).toEqual({ outcome: "written" });

  const restored = await second.use(checkOut({ bytes, saved: await rig.verify(bytes, baseCommit) }));
  expect(restored).toMatchObject({ fresh: true, baseCommit, path: expect.stringContaining(second.box.home) });
  expect(stateOf(restored.path)).toEqual(stateOf(path));
});
