import type { Agreement, HandoverState } from "../../machines/handover/agreement.ts";
import type { Evidence, Runner, TurnIdentity } from "../../machines/run/runner.ts";
import type { KnownApproval, Observation, Turn } from "../../runner/runners.ts";

/** Where the program is kept, under the starting directory. */
export const programsFolder = ".moorline/programs";

/** Begins each line that the loader or the porter prints before frames take over. Other lines are noise. */
export const greeting = "moorline-porter:";

/** `Runners`, call for call. */
export interface RunnerCalls {
  "runners.spawn": {
    params: { directory: string; identity: TurnIdentity };
    result: Pick<Runner, "process" | "program">;
  };
  "runners.begin": { params: { runner: Runner; turn: Turn }; result: null };
  "runners.watch": {
    params: { runner: Runner; run: string; knownSession: string | null; approval: KnownApproval | null };
    result: Observation;
  };
  "runners.terminate": { params: { runner: Runner; run: string }; result: { readonly survivors: readonly number[] } };
  "runners.examine": { params: { runner: Runner; run: string }; result: Evidence };
  "runners.setAside": { params: Runner; result: null };
  "runners.clear": { params: Runner; result: null };
  "runners.attach": { params: { runner: Runner; from: TurnIdentity; to: TurnIdentity }; result: Agreement };
  "runners.activate": { params: { runner: Runner; agreement: Agreement }; result: null };
  "runners.confirm": { params: { runner: Runner; agreement: Agreement }; result: string };
  "runners.readHandover": { params: Runner; result: HandoverState };
  "runners.bootstrap": { params: Runner; result: null };
  "runners.authenticate": { params: Runner; result: null };
}

type Headers = Readonly<Record<string, string>>;

/** A node fetches each request for a tool. So it sets the pace, and one that it never took is safe to repeat. */
export interface ToolCalls {
  /** Listens until it is cancelled. Its output is the port, in two bytes, and then a byte for each request that waits. */
  "tools.serve": { params: { token: string }; result: null };
  /** Its output is the body of the oldest request. Null if that has since hung up. */
  "tools.take": { params: { token: string }; result: { readonly id: number; readonly headers: Headers } | null };
  /** Its input is the answer's body. */
  "tools.answer": { params: { id: number; status: number; headers: Headers }; result: null };
}
