import pg from "pg";
import { expect, inject, onTestFinished, test } from "vitest";
import { fromPg, type Moorline, type Transaction } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";

test.for([
  { by: "closing", cut: (node: Moorline) => node.close(), error: { code: "outcome_unknown" } },
  { by: "its signal", cut: async (_: Moorline, stop: AbortController) => stop.abort(), error: { name: "AbortError" } },
])("a command that is cut short by $by leaves all or nothing in a host's transaction", async ({ cut, error }) => {
  const kit = await startKit();
  const node = await kit.startNode({ supervise: false });
  const client = new pg.Client(inject("postgresUrl"));
  await client.connect();
  onTestFinished(() => client.end());
  await client.query("begin");

  const stop = new AbortController();
  const real = fromPg(client);
  let cutting: Promise<void> | undefined;
  const transaction: Transaction = {
    query: (text, json) => {
      cutting ??= cut(node, stop);
      return real.query(text, json);
    },
  };
  const input = { taskId: "t", key: "k" };
  await expect(node.runs.start(input, { transaction, signal: stop.signal })).rejects.toMatchObject(error);
  await cutting;
  expect(await client.query("commit")).toMatchObject({ command: "COMMIT" });

  const stored = async () => (await client.query(`select kind from ${kit.options.schema}.entities order by kind`)).rows;
  const all = [{ kind: "run" }, { kind: "task" }];
  expect([all, []]).toContainEqual(await stored());
  await kit.moorline.runs.start(input);
  expect(await stored()).toEqual(all);
});
