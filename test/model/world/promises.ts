import { matchesState } from "xstate";
import type { Entity } from "../../../src/machines/core/entity.ts";
import { waitOf } from "../../../src/machines/core/lifecycle.ts";
import { fromSnapshot, toSnapshot } from "../../../src/machines/core/snapshot.ts";
import { isFinished } from "../../../src/machines/task/protocol.ts";
import { all, find } from "../../../src/testing/paths/world.ts";
import { promise, type State } from "./state.ts";

const atWork = ({ world }: State) => all(world, "run").filter((run) => matchesState("work.running", run.state));
const refsOf = ({ context }: ReturnType<typeof atWork>[number]) =>
  context.leases.flatMap(({ ready }) => ready?.ref ?? []);

/** What follows outside from a step: late calls lapse, and a run that has begun leaves work in its first resource. */
export function observe(state: State): State {
  let far = { ...state.far, late: state.far.late.filter(({ deadline }) => deadline > state.world.now) };
  for (const run of atWork(state).filter(({ id }) => !far.begun.includes(id))) {
    const [ref = ""] = refsOf(run);
    const box = run.context.workspace === null ? undefined : far.boxes[ref];
    const boxes = box ? { ...far.boxes, [ref]: { ...box, work: [...box.work, run.id] } } : far.boxes;
    far = { ...far, boxes, begun: [...far.begun, run.id] };
  }
  return { ...state, far };
}

const sound = new WeakSet<Entity>();

/** What must hold after every step. */
export function checkAlways(state: State): void {
  const { world, far } = state;
  for (const entity of world.entities.values()) {
    if (sound.has(entity)) continue;
    const lifecycle = world.machines[entity.kind];
    const read = fromSnapshot(lifecycle, { ...entity, snapshot: toSnapshot(lifecycle, entity) });
    promise(!("unreadable" in read), `${entity.kind} ${entity.id} could not be read back`);
    const wait = waitOf(lifecycle, entity);
    promise(!wait?.stuck || wait.fix !== undefined, `${entity.kind} ${entity.id} is stuck, and names no fix`);
    promise(
      !wait?.stuck || wait.fix?.[0] !== "cancel" || entity.pending.call?.type !== "terminate",
      `${entity.kind} ${entity.id} is stuck for want of a cancel that is under way`,
    );
    sound.add(entity);
  }

  const keepers = all(world, "run").filter(({ context }) => context.startedAt !== null && !context.released);
  for (const { id, context } of all(world, "task")) {
    const owner = context.owner?.run;
    promise(
      owner === undefined || find(world, "run", owner)?.context.released === false,
      `${id} is locked by a dead run`,
    );
    const rival = keepers.find((run) => run.context.task === id && run.id !== owner && !far.disowned.includes(run.id));
    promise(rival === undefined, `${rival?.id} works on ${id}, which it does not own`);
  }

  for (const { id, context, state } of all(world, "monitor")) {
    const task = find(world, "task", id)?.context;
    const isFree = task?.owner === null && task.template !== null && !isFinished(task.status);
    const sleeps = matchesState({ wake: "idle" }, state) && context.signals.came > context.signals.sent;
    promise(!(isFree && sleeps), `${id} is free, and sleeps on a signal`);
  }
  for (const { id, context, state } of all(world, "run")) {
    const isManaged = matchesState("work.running.managed", state);
    promise(context.approval?.answer !== null || isManaged, `${id} waits for an approval with no agent`);
  }

  const setters = all(world, "run").filter((run) => matchesState("work.readying", run.state));
  for (const { id, context } of setters) {
    const other = [...setters, ...atWork(state)].find(
      (run) => run.id !== id && run.context.workspace?.id === context.workspace?.id,
    );
    promise(other === undefined, `${id} sets a checkout up under ${other?.id}`);
  }

  for (const run of atWork(state).filter(({ context }) => context.inSandbox)) {
    const unsaved = Object.values(far.boxes)
      .flatMap(({ work }) => work)
      .find((other) => other !== run.id);
    promise(unsaved === undefined, `${run.id} started without the work of ${unsaved}`);
  }

  const used = keepers.flatMap(refsOf);
  promise(new Set(used).size === used.length, "two runs have one resource");
  for (const run of keepers) {
    const workspace = run.context.workspace?.id;
    promise(workspace === undefined || workspace in far.checkouts, `${run.id} has lost its checkout`);
    // A remote sandbox may stop or vanish by itself, and its run may ask for it to be restarted.
    if (run.context.remote && !matchesState("work.running.managed.watching", run.state)) continue;
    for (const ref of refsOf(run)) {
      promise(far.boxes[ref]?.state === "running", `${ref} is not running under ${run.id}`);
      const threat = far.late.find((call) => call.ref === ref && (call.type === "stop" || call.type === "destroy"));
      promise(threat === undefined, `${run.id} was given ${ref} while a ${threat?.type} could still arrive`);
    }
  }
}

/** What must hold once nothing more can be done. */
export function checkAtRest({ world, far }: State): void {
  for (const entity of world.entities.values()) {
    const wait = waitOf(world.machines[entity.kind], entity);
    promise(wait === null, `${entity.kind} ${entity.id} has no way to rest: ${wait?.reason}`);
  }
  const leaked = [...Object.keys(far.boxes), ...Object.keys(far.checkouts)];
  promise(leaked.length === 0, `${leaked.join(", ")} leaked`);
}
