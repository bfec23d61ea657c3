// Each thing on a page is read by itself, so one that hangs or fails holds up no other. It is read when it comes into
// view, and again when a change concerns it: never on a timer.
import { type Signal, signal } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Change, Ref } from "./answers.ts";
import { merged, pacing } from "./pacing.ts";
import { asFailure, type Failure } from "./request.ts";

/** The last answer, and why there is no newer one. */
export interface Reading<Answer> {
  readonly answer?: Answer;
  readonly failure?: Failure;
  readonly again: () => void;
}

/** Something to read. A change to any entity that its key or its answer names has it read again. */
export interface Source<Answer> {
  /** Tells it from all else that is read. */
  readonly key: readonly unknown[];
  readonly load: () => Promise<Answer>;
  /** The kinds whose every change concerns it too, as that of a list's kind does. */
  readonly follows?: "everything" | ((answer: Answer) => readonly string[]);
  readonly restMs?: number;
}

interface Entry {
  readonly reading: Signal<Reading<unknown>>;
  readonly hear: (changed: Ref) => void;
  readers: number;
}

/** Answers that are out of view are kept, so that going back shows a page at once. */
const entriesMax = 200;
const entries = new Map<string, Entry>();

function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

function entryFor<Answer>({ key, load, follows, restMs = pacing.restMs }: Source<Answer>): Entry {
  let names = new Set(textsIn(key));
  let kinds: readonly string[] = [];
  /** The changes that came while an answer was on its way. It may name them, and be older than they are. */
  let meanwhile: Ref[] | null = null;
  const concerns = ({ kind, id }: Ref) => follows === "everything" || names.has(id) || kinds.includes(kind);
  const again = merged(async () => {
    if (entry.readers === 0) return;
    meanwhile = [];
    try {
      const answer = await load();
      names = new Set(textsIn([key, answer]));
      kinds = typeof follows === "function" ? follows(answer) : [];
      reading.value = { answer, again };
    } catch (error) {
      const failure = asFailure(error);
      reading.value = { answer: failure.code === "not_found" ? undefined : reading.peek().answer, failure, again };
    }
    if (meanwhile.some(concerns)) again();
    meanwhile = null;
  }, restMs);
  const reading = signal<Reading<Answer>>({ again });
  const hear = (changed: Ref) => {
    if (meanwhile !== null) meanwhile.push(changed);
    else if (concerns(changed)) again();
  };
  const entry: Entry = { reading, hear, readers: 0 };
  return entry;
}

function remembered<Answer>(name: string, source: Source<Answer>): Entry {
  const entry = entries.get(name) ?? entryFor(source);
  entries.delete(name);
  for (const [oldest, { readers }] of entries) {
    if (entries.size < entriesMax) break;
    if (readers === 0) entries.delete(oldest);
  }
  entries.set(name, entry);
  return entry;
}

/** Counts the times that everything was read again, as when the supervisor came back. */
export const resyncs: Signal<number> = signal(0);

/** Reads again whatever is in view and may have been altered by the change. */
export function refresh(change: Change = { type: "resync" }): void {
  if (change.type === "resync") resyncs.value++;
  for (const { reading, readers, hear } of entries.values()) {
    if (readers === 0) continue;
    if (change.type === "resync") reading.peek().again();
    else hear(change);
  }
}

/** For when another person may sign in. */
export function forgetAll(): void {
  entries.clear();
}

const nothing: Reading<never> = { again: () => {} };

/** Reads a source for as long as the component is shown. */
export function useRead<Answer>(source: Source<Answer> | null): Reading<Answer> {
  const name = source && JSON.stringify(source.key);
  const entry = useMemo(() => (name === null || source === null ? null : remembered(name, source)), [name]);
  useLayoutEffect(() => {
    if (entry === null) return;
    if (entry.readers++ === 0) entry.reading.peek().again();
    return () => {
      entry.readers--;
    };
  }, [entry]);
  return (entry?.reading.value as Reading<Answer> | undefined) ?? nothing;
}

/** Goes on showing the last answer while another source's first is on its way, as when a list is made longer. */
export function useSteady<Answer>(reading: Reading<Answer>): Reading<Answer> {
  const last = useRef(reading.answer);
  if (reading.answer !== undefined || reading.failure !== undefined) last.current = reading.answer;
  return { ...reading, answer: last.current };
}
