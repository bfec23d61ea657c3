import { assign, setup } from "xstate";
import { z } from "zod";
import { defineKind, type EngineEvent, effectActions } from "../../src/kinds/public.ts";

const Context = z.object({
  task: z.string(),
  branch: z.string(),
  url: z.string().nullable(),
  note: z.string().nullable(),
});
type Context = z.infer<typeof Context>;

const effects = {
  deploy({ branch }: { branch: string }) {
    if (branch === "broken") throw new Error("it does not build");
    return `${branch}.preview.test`;
  },
};

type Command = { type: "redeploy"; branch: string; note: string | null } | { type: "retry" } | { type: "discard" };

const machine = setup({
  types: {} as {
    context: Context;
    input: Pick<Context, "task" | "branch">;
    events: Command | EngineEvent<typeof effects>;
  },
  actions: effectActions(effects),
}).createMachine({
  id: "preview",
  description: "A branch, deployed for as long as its task is open.",
  context: ({ input: { task, branch } }) => ({ task, branch, url: null, note: null }),
  initial: "deploying",
  on: { "task.ended": ".closed", discard: ".closed" },
  states: {
    deploying: {
      entry: { type: "deploy", params: ({ context: { branch } }) => ({ branch }) },
      on: {
        "deploy.done": { target: "live", actions: assign({ url: ({ event }) => event.output }) },
        "deploy.error": "broken",
      },
    },
    live: {
      on: { redeploy: { target: "deploying", actions: assign(({ event: { branch, note } }) => ({ branch, note })) } },
    },
    broken: { tags: "stuck", on: { retry: { target: "deploying", actions: assign({ branch: "mended" }) } } },
    closed: { type: "final" },
  },
});

/** A host's own kind, for the tests of HTTP, the program and the dashboard. */
export const preview = defineKind({ name: "preview", machine, context: Context, effects, task: ({ task }) => task });
