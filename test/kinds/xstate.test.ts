import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as xstate from "xstate";
import manifest from "../../package.json" with { type: "json" };
import { kinds, lifecycles } from "../../src/kinds/index.ts";
import { keyOf } from "../../src/machines/core/entity.ts";
import { fromSnapshot } from "../../src/machines/core/snapshot.ts";
import { stateNodes } from "../../src/machines/core/states.ts";
import { delayOf } from "../../src/machines/core/timers.ts";
import { transition } from "../../src/machines/core/transition.ts";
import { released, type StoredWorld } from "../model/fixtures/files.ts";
import { makePreview } from "./preview.ts";

type Taken = readonly [xstate.AnyMachineSnapshot, readonly { type: string; params: unknown }[]];
const { machine: preview } = makePreview().kind;

/** All that `step` reads of a transition. */
function outcome(take: () => Taken, from?: xstate.AnyMachineSnapshot) {
  try {
    const [next, actions] = take();
    const { value, context, status } = next;
    return {
      value,
      context,
      status,
      isSame: next === from,
      actions: actions.map(({ type, params }) => [type, params]),
    };
  } catch (error) {
    return String(error);
  }
}

test("XState's minor version is pinned", () => {
  expect(manifest.dependencies.xstate).toMatch(/^~5\.\d+\.\d+$/);
});

const snapshotsOf = (kind: string) => join(released, "1/snapshots", `${kind}.jsonl`);
const stored = kinds.filter((kind) => existsSync(snapshotsOf(kind)));

test.each(stored)(
  "a transition of a %s is XState's own, from each stored state and for each event it names",
  (kind) => {
    const lifecycle = lifecycles[kind];
    let moves = 0;
    for (const line of readFileSync(snapshotsOf(kind), "utf8").trim().split("\n")) {
      const { now, rows }: StoredWorld = JSON.parse(line);
      const entity = fromSnapshot(lifecycle, rows.find((row) => row.kind === kind)!);
      if ("unreadable" in entity) throw new Error(entity.why);
      const { state, context } = entity;
      const { snapshot, events } = lifecycle.position(state);
      // Ours is restored as `step` restores it, and theirs by the public means.
      const [ours, theirs] = [{ ...snapshot, context }, lifecycle.machine.resolveState({ value: state, context })];
      for (const type of events) {
        const event = { type, now, hooks: [] };
        const taken = outcome(() => transition(lifecycle.machine, ours, event), ours);
        const expected = outcome(() => xstate.transition(lifecycle.machine, theirs, event), theirs);
        expect(taken, `${keyOf(entity)} ${type}`).toEqual(expected);
        if (typeof taken !== "string" && !taken.isSame) moves++;
      }
    }
    expect(moves).toBeGreaterThan(0);
  },
);

test("so is every transition of an ordinary machine, from its first", () => {
  const input = { taskId: "t", ref: "v1" };
  const create = { type: "create", input };
  let [snapshot] = transition(preview, null, create);
  expect(outcome(() => transition(preview, null, create))).toEqual(
    outcome(() => xstate.initialTransition(preview, input)),
  );
  const done = { type: "deploy.done", output: { url: "there" } };
  const idle = { type: "xstate.after.idle.(machine).live" };
  for (const event of [done, { type: "push", ref: "v2" }, done, idle, { type: "remove.done" }]) {
    const from = snapshot;
    [snapshot] = transition(preview, from, event);
    expect(outcome(() => transition(preview, from, event))).toEqual(
      outcome(() => xstate.transition(preview, from, event as never)),
    );
  }
  expect(snapshot.status).toBe("done");
});

test("a timer is named for its delay and its state, and is raised and cancelled under that name", () => {
  for (const machine of [preview, ...kinds.map((kind) => lifecycles[kind].machine)]) {
    for (const { after, id } of stateNodes(machine.root)) {
      for (const { eventType, delay } of after)
        expect([eventType, delayOf(eventType)]).toEqual([`xstate.after.${String(delay)}.${id}`, delay]);
    }
  }
  const name = "xstate.after.idle.(machine).live";
  const [deploying] = xstate.initialTransition(preview, { taskId: "t", ref: "v1" });
  const [live, entering] = transition(preview, deploying, { type: "deploy.done", output: {} } as xstate.AnyEventObject);
  expect(entering).toMatchObject([{ type: "xstate.raise", params: { id: name, delay: 3_600_000 } }]);
  const [, leaving] = transition(preview, live, { type: "task.ended" });
  expect(leaving).toMatchObject([{ type: "xstate.cancel", params: { sendId: name } }, { type: "remove" }]);
});
