import type { Cost } from "@agentclientprotocol/sdk";
import type { Usage } from "../../../machines/run/runner.ts";
import { dig } from "../../dialects.ts";

const isCount = (value: unknown): value is number => typeof value === "number" && value >= 0 && value < Infinity;

/** Works out what each turn used. Tokens come with a prompt's answer, but cost only as the session's running total. */
export class Meter {
  #total: Cost | null = null;
  /** The total when the turn began. It is unknown for a session that another process has worked in. */
  #before: number | null = null;
  #isFresh: boolean = false;

  openedNew(): void {
    this.#isFresh = true;
  }

  saw(total: Cost | null | undefined): void {
    if (total && isCount(total.amount) && /^[A-Za-z]{3}$/.test(total.currency)) this.#total = total;
  }

  beginTurn(): void {
    this.#before = this.#total?.amount ?? (this.#isFresh ? 0 : null);
  }

  /** Null if the agent's answer to the prompt counts no tokens. */
  usageOf(response: unknown): Usage | null {
    const count = (name: string) => [dig(response, "usage", name)].find(isCount) ?? null;
    const [inputTokens, outputTokens] = [count("inputTokens"), count("outputTokens")];
    if (inputTokens === null || outputTokens === null) return null;
    const totalTokens = count("totalTokens") ?? inputTokens + outputTokens;
    return { inputTokens, outputTokens, cachedTokens: count("cachedReadTokens"), totalTokens, cost: this.#cost() };
  }

  #cost(): Usage["cost"] {
    if (this.#total === null || this.#before === null || this.#total.amount < this.#before) return null;
    // Rounded, to be rid of what subtraction leaves in the last digits.
    return { amount: Number((this.#total.amount - this.#before).toFixed(10)), currency: this.#total.currency };
  }
}
