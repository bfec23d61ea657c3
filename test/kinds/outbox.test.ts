import { expect, test } from "vitest";
import { createMachine } from "xstate";
import { z } from "zod";
import { Cascade } from "../../src/machines/core/cascade.ts";
import type { Entity, Message } from "../../src/machines/core/entity.ts";
import { adding, defineLifecycle, type Lifecycles, unborn } from "../../src/machines/core/lifecycle.ts";

const moment = { now: 1, hooks: [] };
const later = 99;
const message: Message = { kind: "target", id: "t", event: { type: "open" }, create: { size: 1 } };
const sending = (params: Message) => ({ actions: { type: "send", params } });
const machine = createMachine({
  initial: "new",
  states: {
    new: { on: { open: "open", tell: sending(message), tellAnother: sending({ ...message, id: "another" }) } },
    open: {},
  },
});
const sender = defineLifecycle({ name: "sender", rank: 2, machine, context: z.object({}) });
const target = defineLifecycle({ name: "target", rank: 1, machine, context: z.object({ size: z.number() }) });
const upgradedTarget = defineLifecycle({
  ...target,
  context: z.object({ size: z.number(), colour: z.string() }),
  upgrades: [adding(() => ({ colour: "grey" }))],
});

/** The sender as a node with these kinds would store it, once it has been told to send. */
function sent(lifecycles: Lifecycles): Entity {
  const cascade = new Cascade(lifecycles);
  const before = { ...unborn(sender, "s", {}), version: 1 };
  cascade.load([], [before]);
  cascade.post({ kind: "sender", id: "s", event: { type: "tell" } });
  cascade.advance(moment);
  return cascade.held(before) as Entity;
}

function deliver(lifecycles: Lifecycles, from: Entity) {
  const cascade = new Cascade(lifecycles);
  cascade.load([message], [from]);
  const obstacle = cascade.deliver(from, later);
  cascade.advance(moment);
  return { obstacle, outbox: (cascade.held(from) as Entity).pending.outbox, made: cascade.held(message) };
}

test("a message for a kind that a node lacks stays in the outbox", () => {
  const { obstacle, outbox, made } = deliver({ sender }, sent({ sender }));
  expect([obstacle?.unreadable, outbox, made]).toEqual(["unknown kind", [{ message, at: later }], null]);
});

test("a stored message's context goes through its target's upgrades", () => {
  const { outbox, made } = deliver({ sender, target: upgradedTarget }, sent({ sender, target }));
  expect([outbox, made]).toMatchObject([[], { state: "open", context: { size: 1, colour: "grey" } }]);
});

test("an older node does not make an entity from a newer one's message", () => {
  const { obstacle, outbox, made } = deliver({ sender, target }, sent({ sender, target: upgradedTarget }));
  expect([obstacle?.unreadable, outbox.length, made]).toEqual(["newer", 1, null]);
});

test("a message waits for those that were put off for its own target, and for no others", () => {
  const putOffUntil = 60_000;
  const cascade = new Cascade({ sender, target });
  const before = { ...unborn(sender, "s", {}), version: 1 };
  const outbox = [{ message, at: putOffUntil }];
  cascade.load([], [{ ...before, pending: { ...before.pending, outbox } }]);
  for (const type of ["tell", "tellAnother"]) cascade.post({ kind: "sender", id: "s", event: { type } });
  cascade.advance(moment);
  expect((cascade.held(before) as Entity).pending.outbox).toMatchObject([
    { message: { id: "another" }, at: moment.now },
    { message: { id: "t" }, at: putOffUntil },
    { message: { id: "t" }, at: putOffUntil },
  ]);
});
