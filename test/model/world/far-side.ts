import { type AnyEvent, type Entity, keyOf } from "../../../src/machines/core/entity.ts";
import type { ResourceParams } from "../../../src/machines/lease/protocol.ts";
import type { RunCalls } from "../../../src/machines/run/calls.ts";
import type { RunContext } from "../../../src/machines/run/protocol.ts";
import type { WorkspaceCalls } from "../../../src/machines/workspace/protocol.ts";
import { outcomesOf } from "../../../src/testing/paths/outcomes.ts";
import { driverTimeoutMs } from "../../../src/testing/paths/samples.ts";
import { tell } from "../../../src/testing/paths/world.ts";
import { type FarSide, type LateCall, type Move, promise, type State, without, withoutWork } from "./state.ts";

const boxesOf = ({ boxes }: FarSide, lease: string) => Object.keys(boxes).filter((ref) => boxes[ref]?.lease === lease);

/** The weakest driver that we allow: it knows no generations, and a repeated `acquire` makes a twin. */
function drive(far: FarSide, { type, lease, ref }: Omit<LateCall, "deadline">): FarSide {
  const box = far.boxes[ref];
  if (type === "acquire") return { ...far, boxes: { ...far.boxes, [ref]: { lease, state: "running", work: [] } } };
  if (box === undefined) return far;
  if (type === "destroy") {
    promise(box.work.length === 0, `${ref} was destroyed with the only copy of ${box.work.join()}'s work`);
    return { ...far, boxes: without(far.boxes, ref) };
  }
  return { ...far, boxes: { ...far.boxes, [ref]: { ...box, state: type === "stop" ? "stopped" : "running" } } };
}

function driverCall(far: FarSide, { id, pending: { call } }: Entity): Omit<LateCall, "deadline"> {
  const made = boxesOf(far, id).length + far.late.filter(({ lease }) => lease === id).length;
  const ref = call?.type === "acquire" ? `${id}.box${made}` : (call!.params as ResourceParams).ref;
  return { type: call?.type ?? "", lease: id, ref };
}

/** What a call does outside, and the answer that is then true. Null if this outcome cannot happen. */
function perform(far: FarSide, entity: Entity, outcome: string, event: AnyEvent): [FarSide, AnyEvent] | null {
  const { kind, id, pending } = entity;
  const params: unknown = pending.call?.params;
  if (outcome === "is denied" || outcome === "finds its workspace moved") return [far, event];
  if (kind === "lease") {
    const call = driverCall(far, entity);
    if (outcome === "finds it gone") return [{ ...far, boxes: without(far.boxes, call.ref) }, event];
    const after = drive(far, call);
    const isGone = outcome === "succeeds" && call.type !== "destroy" && after.boxes[call.ref] === undefined;
    return [after, isGone ? { type: `${call.type}.gone` } : ({ ...event, ref: call.ref } as AnyEvent)];
  }
  const ref = (params as Partial<RunCalls["reach"]["params"]>).sandbox?.ref;
  if (kind === "run" && ref !== undefined) {
    const found = far.boxes[ref]?.state ?? "gone";
    const dead = {
      ...far,
      runners: far.runners.filter((runner) => runner !== (entity.context as RunContext).runner?.id),
    };
    if (outcome === "finds its sandbox gone") return [{ ...dead, boxes: without(far.boxes, ref) }, event];
    if (outcome === "finds its sandbox stopped")
      return found === "gone" ? null : [drive(dead, { type: "stop", lease: "", ref }), event];
    if (found !== "running") return null;
    if (event.type.endsWith(".adrift")) return [far, event];
  }
  const checkouts = (state: "clean" | "dirty") => ({ ...far, checkouts: { ...far.checkouts, [id]: state } });
  const runners = (ended: string | undefined, ...started: string[]) => ({
    ...far,
    runners: [...far.runners.filter((runner) => runner !== ended), ...started],
  });
  switch (`${kind}.${pending.call?.type}`) {
    case "sweep.list":
      return outcome === "succeeds" ? [far, { ...event, refs: boxesOf(far, id) } as AnyEvent] : null;
    case "sweep.destroy":
      return [
        (params as { refs: string[] }).refs.reduce((f, ref) => drive(f, { type: "destroy", lease: id, ref }), far),
        event,
      ];
    case "workspace.prepare":
      return [event.type === "prepare.starting" ? far : checkouts(far.checkouts[id] ?? "clean"), event];
    case "workspace.finalize": {
      const { run } = (params as WorkspaceCalls["finalize"]["params"]).holder;
      return [withoutWork(far, (_, by) => by === run), event];
    }
    case "workspace.assess":
      return outcome === (far.checkouts[id] === "dirty" ? "succeeds" : "finds work") ? null : [far, event];
    // This provider takes no last look of its own, so only the machine stands between a removal and the work.
    case "workspace.remove": {
      if (outcome === "is unsound") return [far, event];
      if (outcome === "finds work") return id in far.checkouts ? [checkouts("dirty"), event] : null;
      const { removal } = params as WorkspaceCalls["remove"]["params"];
      promise(far.checkouts[id] !== "dirty" || removal?.discard === true, `${id} was removed with work in it`);
      return [{ ...far, checkouts: without(far.checkouts, id) }, event];
    }
    case "run.save":
      return [event.type === "save.done" ? withoutWork(far, (_, by) => by === id) : far, event];
    case "run.spawn": {
      const { runner } = (params as RunCalls["spawn"]["params"]).identity;
      promise(!far.runners.includes(runner), `${id} would have two live runners`);
      return [outcome === "succeeds" ? runners(undefined, runner) : far, event];
    }
    case "run.examine":
    case "run.terminate": {
      const lives = ["finds it alive", "finds orphans", "leaves survivors"].includes(outcome);
      return [lives ? far : runners((params as RunCalls["terminate"]["params"]).runner?.id), event];
    }
    default:
      return [far, event];
  }
}

/** Every way in which an entity's call can turn out, the healthiest first. */
export function answers(state: State, entity: Entity): Move[] {
  const { world, far } = state;
  const key = keyOf(entity);
  const label = `${key} ${entity.pending.call?.type}`;
  const settled = { ...far, doubted: far.doubted.filter((other) => other !== key) };
  const moves: Move[] = outcomesOf(world, entity, far.doubted.includes(key)).map(([outcome, event]) => ({
    label: `${label} ${outcome}`,
    play: () => {
      const performed = perform(settled, entity, outcome, event);
      return performed && { ...state, far: performed[0], world: tell(world, entity, performed[1]) };
    },
  }));
  if (entity.pending.call === null || far.doubted.includes(key)) return moves;
  if (entity.kind === "workspace" && entity.pending.call.type === "prepare") {
    const made = {
      ...far,
      checkouts: { [entity.id]: "clean" as const, ...far.checkouts },
      doubted: [...far.doubted, key],
    };
    return [...moves, { label: `${label} is made, and its node crashes`, play: () => ({ ...state, far: made }) }];
  }
  if (entity.kind !== "lease") return moves;
  const late = { ...driverCall(far, entity), deadline: world.now + driverTimeoutMs };
  const crashed = { ...far, late: [...far.late, late], doubted: [...far.doubted, key] };
  return [...moves, { label: `${label} is left in flight by a crash`, play: () => ({ ...state, far: crashed }) }];
}

/** An answer that involves no new fault. A sandbox that has stopped or gone is found so. */
export function isPlainTruth({ far }: State, { pending }: Entity, label: string): boolean {
  const ref = (pending.call?.params as Partial<RunCalls["reach"]["params"]> | undefined)?.sandbox?.ref;
  const isFoundAsItIs = ref !== undefined && label.endsWith(`finds its sandbox ${far.boxes[ref]?.state ?? "gone"}`);
  return isFoundAsItIs || /succeeds$|assess finds work$/.test(label);
}

export function lateArrivals(state: State): Move[] {
  const { far } = state;
  return far.late.map((call) => ({
    label: `a late ${call.type} reaches ${call.ref}`,
    play: () => ({ ...state, far: drive({ ...far, late: far.late.filter((other) => other !== call) }, call) }),
  }));
}
