import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Layer from "effect/Layer";
import * as Scope from "effect/Scope";
import { expect, test } from "vitest";
import { Moorline } from "../../src/api/service.ts";
import { sharedCommit, startSharing } from "./sharing.ts";

const codeOf = (call: Promise<unknown>) => call.catch((error: { code: string }) => error.code);

test("a command that closing cuts short is not said to have been refused, and a wait is", async () => {
  const { proxy, node, other } = await startSharing("directly");
  await other.tasks.create({ taskId: "t" });
  const waited = codeOf(node.waitFor({ kind: "task", id: "t", status: "done" }));
  const gate = proxy.gate(sharedCommit);
  const started = codeOf(node.runs.start({ taskId: "t" }));
  await gate.next();
  await node.close();
  expect([await started, await waited]).toEqual(["outcome_unknown", "unavailable"]);
  expect(await codeOf(node.runs.start({ taskId: "t" }))).toBe("unavailable");
});

test("with Effect, a caller that outlives the layer is answered", async () => {
  const { kit, proxy } = await startSharing("directly");
  const scope = Scope.makeUnsafe();
  const layer = Moorline.layer({ ...kit.options, databaseUrl: proxy.url, supervise: false });
  const moorline = Context.get(await Effect.runPromise(Layer.buildWithScope(layer, scope)), Moorline);
  const start = (input: { taskId: string; key?: string }) => codeOf(Effect.runPromise(moorline.runs.start(input)));
  await Effect.runPromise(moorline.tasks.create({ taskId: "remembered" }));
  const gate = proxy.gate(sharedCommit);
  const started = start({ taskId: "t" });
  await gate.next();
  await Effect.runPromise(Scope.close(scope, Exit.void));
  expect(await started).toBe("outcome_unknown");
  for (const taskId of ["new", "remembered"]) expect(await start({ taskId, key: "k" })).toBe("unavailable");
});
