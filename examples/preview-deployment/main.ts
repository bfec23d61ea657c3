// A kind of your own: a preview deployment, which lasts until its task ends or for a week.
import { createMoorline, startPostgres } from "moorline";
import { defineKind, type EffectCall, type EngineEvent, effectActions } from "moorline/kinds";
import { assign, setup } from "xstate";
import { z } from "zod";
import { hosting, startHosting } from "./hosting.ts";

const Context = z.object({ taskId: z.string(), branch: z.string(), url: z.string().nullable() });

// After a crash an effect is called again, with the same operationId.
const effects = {
  deploy: ({ branch }: { branch: string }, { tenant, id, operationId, signal }: EffectCall) =>
    hosting.deploy(`${tenant}.${id}`, branch, operationId, signal),
  // By name, since a deploy that failed may have made the site all the same.
  tearDown: (_: undefined, { tenant, id, signal }: EffectCall) => hosting.remove(`${tenant}.${id}`, signal),
};

const machine = setup({
  types: {
    context: {} as z.infer<typeof Context>,
    input: {} as { taskId: string; branch: string },
    events: {} as { type: "redeploy"; branch: string } | { type: "retry" } | EngineEvent<typeof effects>,
  },
  actions: effectActions(effects),
  delays: { week: 7 * 24 * 60 * 60 * 1000 },
}).createMachine({
  context: ({ input }) => ({ ...input, url: null }),
  initial: "deploying",
  states: {
    // If the task ends now, the news waits for the next state.
    deploying: {
      entry: { type: "deploy", params: ({ context }) => ({ branch: context.branch }) },
      on: {
        "deploy.done": { target: "live", actions: assign({ url: ({ event }) => event.output }) },
        "deploy.error": "failed",
      },
    },
    live: {
      after: { week: "removing" },
      on: {
        redeploy: { target: "deploying", actions: assign({ branch: ({ event }) => event.branch }) },
        "task.ended": "removing",
      },
    },
    failed: {
      tags: "stuck",
      meta: { wait: "its deploy failed" },
      on: { retry: "deploying", "task.ended": "removing" },
    },
    // With no transition for tearDown.error, Moorline tries again by itself.
    removing: { entry: "tearDown", on: { "tearDown.done": "removed" } },
    removed: { type: "final" },
  },
});

export const preview = defineKind({
  name: "preview",
  machine,
  context: Context,
  effects,
  task: ({ taskId }) => taskId,
});

if (import.meta.main) {
  const service = await startHosting();
  const postgres = await startPostgres({ directory: ".moorline/postgres" });
  const moorline = await createMoorline({ databaseUrl: postgres.url, kinds: [preview] });
  try {
    const id = `fix-login-${Date.now()}`;
    await moorline.tasks.create({ taskId: id });
    await moorline.create({ kind: preview, id, input: { taskId: id, branch: "fix-login" } });
    const { context } = await moorline.waitFor({ kind: preview, id, status: "live" });
    console.log(`The preview is live at ${context.url}`);

    await moorline.tasks.update({ taskId: id, status: "done" });
    await moorline.waitFor({ kind: preview, id, status: "removed" });
    console.log(`Its task is done, and ${service.sites.size} sites are left`);
  } finally {
    await moorline.close();
    await postgres.stop();
    service.close();
  }
}
