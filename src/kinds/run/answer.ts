import * as Effect from "effect/Effect";
import { UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { to } from "../../machines/core/protocols.ts";
import type { RunEvent } from "../../machines/run/protocol.ts";
import { RunStatus } from "../../machines/run/protocol.ts";

/** A run as a command left it. */
export interface RunAnswer {
  readonly runId: string;
  readonly status: RunStatus;
  /** The command had been applied before, and changed nothing. */
  readonly replayed: boolean;
}

export function runAnswer(unit: UnitOfWork, runId: string): Fx<RunAnswer> {
  return Effect.map(unit.get("run", runId), (run) => ({
    runId,
    status: run.status,
    replayed: !unit.changed(run),
  }));
}

export function tellRun(unit: UnitOfWork, runId: string, event: RunEvent): Fx<RunAnswer> {
  return Effect.andThen(unit.send(to("run", runId, event)), runAnswer(unit, runId));
}
