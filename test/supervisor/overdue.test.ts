import { expect, test } from "vitest";
import { startKit } from "../support/kit.ts";
import { begin, eventually } from "./support.ts";

test("health is degraded while work that is long due cannot be claimed, and mends when it is", async () => {
  const kit = await startKit();
  const { moorline } = kit;
  const { runId } = await moorline.runs.start({ taskId: "t", deadline: "1h" });
  await kit.quiet();
  const { client } = await begin();
  await client.query(`select from ${kit.options.schema}.entities where kind = 'run' for update`);
  await kit.advance("50m");
  expect(await moorline.node.health()).toMatchObject({ status: "ok", problems: [] });

  await kit.advance("11m");
  expect(await moorline.node.health()).toMatchObject({ status: "degraded", problems: ["work is overdue"] });
  await client.query("rollback");
  expect(await moorline.waitFor({ kind: "run", id: runId })).toMatchObject({ status: "timed_out" });
  await eventually(async () => expect(await moorline.node.health()).toMatchObject({ status: "ok", problems: [] }));
});
