import type { World } from "../../../src/testing/paths/world.ts";

export interface Box {
  readonly lease: string;
  readonly state: "running" | "stopped";
  /** Runs whose work is in it and has not been exported. */
  readonly work: readonly string[];
}

/** A driver call that a dead node had begun. It can arrive at any time before its deadline. */
export interface LateCall {
  readonly type: string;
  readonly lease: string;
  readonly ref: string;
  readonly deadline: number;
}

/** What is true outside the database. The machines never see it, and the promises are judged by it. */
export interface FarSide {
  readonly boxes: Readonly<Record<string, Box>>;
  readonly checkouts: Readonly<Record<string, "clean" | "dirty">>;
  readonly late: readonly LateCall[];
  /** The runners that may be alive. */
  readonly runners: readonly string[];
  /** Runs that have begun their work. */
  readonly begun: readonly string[];
  /** Runs from which an operator has taken their task. */
  readonly disowned: readonly string[];
  /** Entities whose pending call was cut short by a crash. */
  readonly doubted: readonly string[];
}

export interface State {
  readonly world: World;
  readonly far: FarSide;
  /** How many lines of the story have been played. */
  readonly line: number;
}

export const untouched: FarSide = {
  boxes: {},
  checkouts: {},
  late: [],
  runners: [],
  begun: [],
  disowned: [],
  doubted: [],
};

/** One thing that can happen next. It gives null if it turns out to be a command that is refused. */
export interface Move {
  readonly label: string;
  readonly play: () => State | null;
}

export function promise(holds: boolean, otherwise: string): void {
  if (!holds) throw new Error(otherwise);
}

/** Work stops being at risk when it is exported, or when an operator gives it up. */
export function withoutWork(far: FarSide, isSafe: (box: Box, run: string) => boolean): FarSide {
  const boxes = Object.entries(far.boxes).map(([ref, box]) => [
    ref,
    { ...box, work: box.work.filter((run) => !isSafe(box, run)) },
  ]);
  return { ...far, boxes: Object.fromEntries(boxes) };
}

export function without<T>(record: Readonly<Record<string, T>>, key: string): Record<string, T> {
  const { [key]: _, ...rest } = record;
  return rest;
}
