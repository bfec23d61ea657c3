import type { Installation } from "./installation.ts";

/** How a scene speaks. */
export interface Narrator {
  /** Says what the demo does. */
  readonly say: (line: string) => void;
  /** Says what came of it, and whether the database and the disk bear that out. */
  readonly check: (claim: string, holds: boolean) => void;
}

/** One thing that the demo shows. */
export interface Scene {
  readonly title: string;
  readonly play: (installation: Installation, narrator: Narrator) => Promise<void>;
}

/** The process id that the example agent last gave in a log, or 0. */
export function agentPid(log: string): number {
  return Number([...log.matchAll(/^pid (\d+)$/gm)].at(-1)?.[1] ?? 0);
}

/** A lease that the task's next run may use again. */
export const reusable = [{ driver: "local", policy: "reuse_by_workspace" }] as const;

/** The line with which the example agent calls one of Moorline's tools. */
export function tool(name: string, input: object): string {
  return `tool ${name} ${JSON.stringify(input)}`;
}
