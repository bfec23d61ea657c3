import { assign, setup } from "xstate";
import { z } from "zod";
import { defineKind, type EffectCall, type EngineEvent, effectActions } from "../../src/kinds/public.ts";

type Deploy = (params: { ref: string }, call: EffectCall) => Promise<{ url: string }>;

/** A preview deployment, as a host would write it, with a far side that a test can script for each id. */
export function makePreview(more: { name?: string; timeout?: number } = {}) {
  const calls: ({ effect: string; ref?: string } & EffectCall)[] = [];
  const scripts = new Map<string, Deploy>();
  const effects = {
    deploy: (params: { ref: string }, call: EffectCall) => {
      calls.push({ effect: "deploy", ...params, ...call });
      return scripts.get(call.id)?.(params, call) ?? Promise.resolve({ url: `https://${params.ref}.example` });
    },
    remove: (_: undefined, call: EffectCall) => void calls.push({ effect: "remove", ...call }),
  };
  const Context = z.object({ taskId: z.string(), ref: z.string().min(1), url: z.string().nullable() });
  const machine = setup({
    types: {} as {
      context: z.infer<typeof Context>;
      input: { taskId: string; ref: string };
      events: { type: "push"; ref: string } | { type: "discard" } | EngineEvent<typeof effects>;
    },
    actions: effectActions(effects),
    delays: { idle: 3_600_000 },
  }).createMachine({
    context: ({ input }) => ({ ...input, url: null }),
    initial: "deploying",
    states: {
      deploying: {
        entry: { type: "deploy", params: ({ context }) => ({ ref: context.ref }) },
        on: {
          "deploy.done": { target: "live", actions: assign({ url: ({ event }) => event.output.url }) },
          push: { target: "deploying", reenter: true, actions: assign({ ref: ({ event }) => event.ref }) },
          discard: "removed",
        },
      },
      live: {
        after: { idle: "removing" },
        on: {
          push: { target: "deploying", actions: assign({ ref: ({ event }) => event.ref }) },
          "task.ended": "removing",
        },
      },
      removing: { entry: "remove", on: { "remove.done": "removed" } },
      removed: { type: "final" },
    },
  });
  const kind = defineKind({
    name: "preview",
    machine,
    context: Context,
    effects,
    task: ({ taskId }) => taskId,
    ...more,
  });
  const callsTo = (id: string) => calls.filter((call) => call.id === id);

  /** Holds the next call for an id until the test answers it. It ignores its signal. */
  const hold = (id: string) => {
    const [reached, answer] = [Promise.withResolvers<EffectCall>(), Promise.withResolvers<{ url: string }>()];
    scripts.set(id, (_, call) => {
      scripts.delete(id);
      reached.resolve(call);
      return answer.promise;
    });
    return { reached: reached.promise, answer: answer.resolve };
  };
  return { kind, callsTo, scripts, hold };
}
