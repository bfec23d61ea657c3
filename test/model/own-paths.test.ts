import * as Effect from "effect/Effect";
import { expect, inject, test } from "vitest";
import { assign, setup } from "xstate";
import { z } from "zod";
import { defineKind, type EffectCall, type EngineEvent, effectActions } from "../../src/kinds/public.ts";
import { pathConformance } from "../../src/testing/index.ts";

const databaseUrl = inject("postgresUrl");
const [plain, before, after, twice] = [0, 1, 2, 3];
const run = (cases: ReturnType<typeof pathConformance>, index: number) => cases[index]!.run();

interface Effects {
  open(params: undefined, call: EffectCall): boolean | Effect.Effect<boolean>;
  close(params: undefined, call: EffectCall): void;
}
type Events = { type: "finish" } | { type: "retry" } | EngineEvent<Pick<Effects, keyof Effects>>;

/** Opens something, asking again while the answer is no, and gives up after three failures. */
function door(given: Partial<Effects> = {}, flaw?: "no way out" | "leaks") {
  const effects = { open: () => true, close: () => {}, ...given } as Pick<Effects, keyof Effects>;
  const machine = setup({
    types: { context: {} as { failures: number }, events: {} as Events },
    actions: effectActions(effects),
    delays: { pause: 1000, patience: 60_000 },
  }).createMachine({
    context: { failures: 0 },
    initial: "new",
    states: {
      new: { always: "opening" },
      opening: {
        entry: "open",
        after: { patience: flaw === "leaks" ? "closed" : "closing" },
        on: {
          "open.done": [{ guard: ({ event }) => event.output, target: "open" }, "pausing"],
          "open.error": { target: "pausing", actions: assign({ failures: ({ context }) => context.failures + 1 }) },
        },
      },
      pausing: {
        always: { guard: ({ context }) => context.failures >= 3, target: "jammed" },
        after: { pause: "opening" },
      },
      jammed: { tags: "stuck", on: flaw === "no way out" ? {} : { retry: "closing" } },
      open: { on: { finish: "closing" } },
      closing: { entry: "close", on: { "close.done": "closed" } },
      closed: { type: "final" },
    },
  });
  const kind = defineKind({ name: "door", machine, context: z.object({ failures: z.number() }), effects });
  return { kind, events: [{ type: "finish" }], mayMiss: ["opening: open.done #2"], databaseUrl } as const;
}

test("paths reach what lies behind a counter and behind an output that comes later, and each ends", async () => {
  let asked = 0;
  const taken: string[] = [];
  const cases = pathConformance({
    ...door({ open: () => Effect.sync(() => ++asked > 1) }),
    mayMiss: [],
    afterPath: ({ status, steps }) => {
      expect(status).toBe("closed");
      taken.push(...steps);
    },
  });
  await run(cases, plain);
  expect(taken).toEqual(
    expect.arrayContaining([
      "open succeeds -> pausing",
      "open succeeds -> open",
      "retry -> closing",
      "after patience -> closing",
      "after patience as open takes effect -> closing",
    ]),
  );
});

test("an effect that ignores its operation id fails only where a call is repeated", async () => {
  const casesWith = (keyOf: (call: EffectCall) => unknown) => {
    const made = new Set();
    return pathConformance({
      ...door({ open: (_, call) => made.add(keyOf(call)).size > 0 }),
      afterPath: ({ steps }) => {
        expect(made.size, "doors").toBe(steps.filter((step) => /open (succeeds|takes effect)/.test(step)).length);
        made.clear();
      },
    });
  };
  for (const crash of [after, twice]) {
    await run(
      casesWith(({ operationId }) => operationId),
      crash,
    );
    await expect(run(casesWith(Math.random), crash)).rejects.toThrow(/^door: doors.*The path so far:\n {2}create/s);
  }
  await run(casesWith(Math.random), before);
});

test("a chart that abandons a call which has taken effect is caught", async () => {
  const open = new Set<string>();
  const cases = pathConformance({
    ...door({ open: (_, { id }) => open.add(id).size > 0, close: (_, { id }) => void open.delete(id) }, "leaks"),
    afterPath: () => expect([...open]).toEqual([]),
  });
  await expect(run(cases, plain)).rejects.toThrow(/after patience.* -> closed$/);
});

test("a state with no way to rest is named", async () => {
  await expect(run(pathConformance(door({}, "no way out")), plain)).rejects.toThrow(
    "door: there is no way to rest from the state jammed",
  );
});

test("what no path reaches is named", async () => {
  await expect(run(pathConformance({ ...door(), events: [], mayMiss: [] }), plain)).rejects.toThrow(
    /no path reached.*:\n {2}opening: open.done #2\n {2}open: finish #1$/,
  );
  await expect(run(pathConformance({ ...door(), mayMiss: ["ajar"] }), plain)).rejects.toThrow(
    'no state or transition "ajar"',
  );
});

test.each(["open", "close"])("what the effect %s throws by itself is the failure's cause", async (effect) => {
  const cause = new Error("already done");
  const refuseRepeats = (_: undefined, { isRepeat }: EffectCall) => {
    if (isRepeat) throw cause;
    return true;
  };
  const failure = await run(pathConformance(door({ [effect]: refuseRepeats })), after).catch((error: unknown) => error);
  expect(failure).toMatchObject({ message: expect.stringContaining(`its effect ${effect} failed`), cause });
});
