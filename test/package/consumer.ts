// Compiled, never run, against the installed package. Each expected error is a mistake that the types must catch.
import * as Effect from "effect/Effect";
import {
  createHandler,
  createMoorline,
  type Driver,
  type ErrorCode,
  type Hooks,
  type Kind,
  MoorlineError,
  type Provider,
  pluginProvider,
  type Transaction,
} from "moorline";
import { daytonaDriver } from "moorline/drivers/daytona";
import { dockerDriver } from "moorline/drivers/docker";
import { e2bDriver } from "moorline/drivers/e2b";
import { kubernetesDriver } from "moorline/drivers/kubernetes";
import { Moorline } from "moorline/effect";
import { machines } from "moorline/machines";
import { createTestKit } from "moorline/testing";

declare const databaseUrl: string;
declare const provider: Provider;
declare const unset: string | undefined;

const drivers: Driver[] = [dockerDriver(), e2bDriver(), daytonaDriver(), kubernetesDriver()];
const hooks: Hooks = {
  onRunEnded: ({ runId, status }, { deliveryId }) => console.log(runId, status, deliveryId),
  arbiter: async ({ proposed }) => (proposed === "done" ? "in_review" : proposed),
};
const transaction: Transaction = { query: async () => [] };
const providers = [provider, pluginProvider({ name: "plugin", command: ["node"] })];

await using moorline = await createMoorline({ databaseUrl, drivers, providers, hooks, schema: unset });
await using kit = await createTestKit();
await kit.advance("1 day");

const signal = AbortSignal.timeout(1000);
const { runId } = await moorline.runs.start({ taskId: "t", key: unset }, { tenant: unset, transaction, signal });
const run = await moorline.waitFor({ kind: "run", id: runId, status: ["succeeded", "failed"] });
run.exitCode satisfies number | null;
// A kind is known to the types only if some published declaration imports its protocol.
export const lesserKinds: Kind[] = ["erasure", "errand", "handover", "limit", "pool", "signal", "sweep"];
(await moorline.explain({ kind: "pool", id: "small" })).ready satisfies number;
await moorline.waitFor({ kind: "erasure", id: "e", status: "erased" });
(await moorline.status()).counts satisfies object;
(await moorline.list({ kind: "run" })).items satisfies readonly { id: string }[];
await moorline.node.reconcile();
await moorline.node.drain({ signal });
createHandler(moorline, { token: "secret" }) satisfies (request: Request) => Promise<Response>;
machines.lease.id satisfies string;

export const codeOf = (error: unknown): ErrorCode => (error instanceof MoorlineError ? error.code : "unavailable");

export const program: Effect.Effect<string, MoorlineError> = Moorline.use(({ runs }) =>
  runs.start({ taskId: "t" }),
).pipe(
  Effect.map(({ status }) => status),
  Effect.provide(Moorline.layer({ databaseUrl })),
);

// @ts-expect-error A run needs a task.
await moorline.runs.start({});
// @ts-expect-error There is no such verdict.
await moorline.runs.complete({ runId, verdict: "finished" });
// @ts-expect-error A lease has no exit code.
console.log((await moorline.explain({ kind: "lease", id: "l" })).exitCode);
// @ts-expect-error A run never has this status.
await moorline.waitFor({ kind: "run", id: runId, status: "done" });
// @ts-expect-error Only a run may be waited for without a status.
await moorline.waitFor({ kind: "lease", id: "l" });
// @ts-expect-error A wait cannot see an open transaction's changes.
await moorline.waitFor({ kind: "run", id: runId }, { transaction });
// @ts-expect-error There is no such hook.
await createMoorline({ databaseUrl, hooks: { onRunEnd: () => {} } });
// @ts-expect-error A name is not a provider.
await createMoorline({ databaseUrl, providers: [{ name: "half" }] });
