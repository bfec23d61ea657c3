import * as Effect from "effect/Effect";
import * as Latch from "effect/Latch";
import * as Scope from "effect/Scope";
import { pacing } from "../limits.ts";
import { supervised } from "../troubles.ts";
import { awaitWithin } from "./latches.ts";
import { Node } from "./node.ts";
import { Signals } from "./signals.ts";

/** Has the supervisor look at the schedule after this process's own commits, whose notifications it ignores. */
interface Alarm {
  /** The schedule has changed, and something in it may be due at this time. */
  readonly expect: (dueAt: number) => void;
  /** Rings at once if it is set, and says whether it was. */
  readonly ringNow: () => boolean;
}

/**
 * It rings when something is due, and otherwise a moment later, once for many commits. That look sets the node's timer
 * right, and has the other nodes forget the claims that have ended since they last looked.
 */
export const makeAlarm: (wake: () => void) => Effect.Effect<Alarm, never, Node | Signals | Scope.Scope> =
  Effect.fnUntraced(function* (wake) {
    const node = yield* Node;
    const signals = yield* Signals;
    const moved = Latch.makeUnsafe();
    let setFor = Infinity;

    const ringNow = () => {
      if (setFor === Infinity) return false;
      setFor = Infinity;
      wake();
      signals.announce();
      return true;
    };
    const round = Effect.suspend(() => {
      moved.closeUnsafe();
      if (setFor <= node.uptime()) ringNow();
      return awaitWithin(moved, setFor - node.uptime());
    });
    yield* Effect.forkScoped(supervised("the alarm", round));

    const expect = (dueAt: number) => {
      const inMs = Math.min(dueAt - node.now(), pacing.tidyMs);
      if (inMs <= 0) return wake();
      if (node.uptime() + inMs >= setFor) return;
      setFor = node.uptime() + inMs;
      moved.openUnsafe();
    };
    return { expect, ringNow };
  });
