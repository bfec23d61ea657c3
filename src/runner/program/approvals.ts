import { runnerLimits } from "../../limits.ts";
import type { ApprovalRequest } from "../../machines/run/runner.ts";
import type { KnownApproval, Observation } from "../runners.ts";

export type Answer = NonNullable<KnownApproval["answer"]> | "withdrawn";

/** A turn's requests that wait for a person, oldest first. They are not on disk, since they end with the agent. */
export class Approvals {
  readonly #waiting = new Map<string, { readonly request: ApprovalRequest; settle(answer: Answer): void }>();
  readonly #onChange: () => void;

  constructor(onChange: () => void) {
    this.#onChange = onChange;
  }

  get empty(): boolean {
    return this.#waiting.size === 0;
  }

  get full(): boolean {
    return this.#waiting.size >= runnerLimits.approvalsWaitingMax;
  }

  /** Waits for the answer. `signal` is the agent's way to take its request back. */
  ask(request: ApprovalRequest, signal: AbortSignal): Promise<Answer> {
    if (signal.aborted) return Promise.resolve("withdrawn");
    signal.addEventListener("abort", () => this.answer(request.id, "withdrawn"), { once: true });
    return new Promise((settle) => {
      this.#waiting.set(request.id, { request, settle });
      this.#onChange();
    });
  }

  /** Only a request's first answer counts. */
  answer(id: string, answer: Answer): void {
    this.#waiting.get(id)?.settle(answer);
    if (this.#waiting.delete(id)) this.#onChange();
  }

  withdrawAll(): void {
    for (const id of this.#waiting.keys()) this.answer(id, "withdrawn");
  }

  /** What there is to tell a node that has stored `known`. */
  newsFor(known: KnownApproval | null): Observation | null {
    const request = this.#waiting.values().next().value?.request ?? null;
    const isNews = request ? request.id !== known?.id : known?.answer === null;
    return isNews ? { type: "approval", request } : null;
  }
}
