// Compiled, never run, against the installed package: a host's kind is typed from its machine to its commands.
import type { Moorline } from "moorline";
import { defineKind, type EngineEvent, effectActions } from "moorline/kinds";
import { pathConformance } from "moorline/testing";
import { assign, setup } from "xstate";
import { z } from "zod";
import { preview } from "./preview-deployment/main.ts";

declare const moorline: Moorline;
const target = { kind: preview, id: "p" };
const input = { taskId: "t", branch: "b" };

await moorline.create({ ...target, input });
await moorline.send({ ...target, event: { type: "redeploy", branch: "b" } });
(await moorline.explain(target)).context.url satisfies string | null;
pathConformance({ kind: preview, input, afterPath: ({ context }) => context.branch satisfies string });

// @ts-expect-error Its input needs a branch.
await moorline.create({ ...target, input: { taskId: "t" } });
// @ts-expect-error The event needs a branch.
await moorline.send({ ...target, event: { type: "redeploy" } });
// @ts-expect-error Only Moorline sends an effect's result.
await moorline.send({ ...target, event: { type: "deploy.done", output: "url" } });
// @ts-expect-error Its context has no such field.
console.log((await moorline.explain(target)).context.port);
// @ts-expect-error Its paths need an input.
pathConformance({ kind: preview });
// @ts-expect-error It has no such event.
pathConformance({ kind: preview, input, events: [{ type: "promote" }] });

const effects = { count: async ({ of }: { of: string }) => of.length };
const machine = setup({
  types: { context: {} as { text: string }, events: {} as EngineEvent<typeof effects> },
  actions: effectActions(effects),
}).createMachine({
  context: { text: "" },
  // @ts-expect-error The effect takes text.
  entry: { type: "count", params: { of: 1 } },
  // @ts-expect-error The effect gives a number.
  on: { "count.done": { actions: assign({ text: ({ event }) => event.output }) } },
});

const context = z.object({ text: z.string() });
defineKind({ name: "counter", machine, context, effects });
// @ts-expect-error The schema is not that of the machine's context.
defineKind({ name: "counter", machine, context: z.object({ text: z.number() }), effects });
// @ts-expect-error A kind has no rank outside the package.
defineKind({ name: "counter", machine, context, effects, rank: 1 });

for await (const change of moorline.follow()) {
  if (change.type === "resync") continue;
  console.log(change.kind === preview.name);
  // @ts-expect-error It is typed as a built-in name.
  console.log(change.kind === "preview");
}
