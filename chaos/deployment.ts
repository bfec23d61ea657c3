import { setup } from "xstate";
import { z } from "zod";
import { defineKind, type EffectCall, type EngineEvent, effectActions } from "../src/kinds/public.ts";

export interface HostingApi {
  deploy(call: { id: string; operationId: string }): Promise<void>;
  tearDown(call: { id: string }): Promise<void>;
}

/** A host's own kind: something that is made once, and torn down when its task ends. */
export function deploymentKind(hosting: HostingApi) {
  const effects = {
    deploy: (_: undefined, { id, operationId }: EffectCall) => hosting.deploy({ id, operationId }),
    tearDown: (_: undefined, { id }: EffectCall) => hosting.tearDown({ id }),
  };
  const context = z.object({ task: z.string() });
  const machine = setup({
    types: {} as { context: { task: string }; input: { task: string }; events: EngineEvent<typeof effects> },
    actions: effectActions(effects),
  }).createMachine({
    context: ({ input }) => input,
    initial: "deploying",
    states: {
      deploying: { entry: "deploy", on: { "deploy.done": "live" } },
      live: { on: { "task.ended": "removing" } },
      removing: { entry: "tearDown", on: { "tearDown.done": "removed" } },
      removed: { type: "final" },
    },
  });
  return defineKind({ name: "deployment", machine, context, effects, task: ({ task }) => task, timeout: "4s" });
}
