import * as acp from "@agentclientprotocol/sdk";
import { type Dialect, dig } from "../../dialects.ts";
import { TurnFailure } from "../agent.ts";
import type { ActiveTurn } from "../turn.ts";
import { failureOf } from "./failures.ts";

/** One thing that can be chosen in a session, and the request that chooses it. */
interface Choice {
  current: unknown;
  readonly values: readonly unknown[];
  /** The agent judges a value that is not listed, as it may know a model by several names. */
  readonly open?: boolean;
  request(value: string): readonly [method: string, params: object];
}

const each = (list: unknown): unknown[] => (Array.isArray(list) ? list : []);

/** A session's model and modes, whether its agent offers them as config options or in the older ways. */
export class Options {
  readonly #choices = new Map<unknown, Choice>();
  readonly #send: (method: string, params: object) => Promise<unknown>;

  constructor(send: (method: string, params: object) => Promise<unknown>) {
    this.#send = send;
  }

  /** Takes what an answer or an update of any shape says about them. */
  learn(news: unknown): void {
    for (const [category, list, key, current] of [
      ["mode", "availableModes", "id", "currentModeId"],
      ["model", "availableModels", "modelId", "currentModelId"],
    ] as const) {
      const state = dig(news, `${category}s`);
      if (!state) continue;
      this.#choices.set(category, {
        current: dig(state, current),
        values: each(dig(state, list)).map((item) => dig(item, key)),
        request: (value) => [`session/set_${category}`, { [`${category}Id`]: value }],
      });
    }
    // Of several in one category, the first counts.
    for (const option of each(dig(news, "configOptions")).toReversed()) {
      const category = dig(option, "category") ?? dig(option, "id");
      const items = each(dig(option, "options")).flatMap((item) => dig(item, "options") ?? item);
      if (items.length === 0 || !["mode", "model", "collaboration_mode"].includes(category as string)) continue;
      this.#choices.set(category, {
        current: dig(option, "currentValue"),
        values: items.map((item) => dig(item, "value")),
        open: category === "model",
        request: (value) => ["session/set_config_option", { configId: dig(option, "id"), value }],
      });
    }
    const mode = this.#choices.get("mode");
    if (mode) mode.current = dig(news, "currentModeId") ?? mode.current;
  }

  /** Sets what a turn needs, whatever an earlier one left. True if the agent will ask before it acts. */
  async apply({ acp: wants, log }: ActiveTurn, dialect: Dialect): Promise<boolean> {
    const { asksIn, reviews } = dialect;
    const [category, on, off] = dialect.plans;
    if (wants?.model) await this.#insist("model", wants.model);
    const isChosen = category === "mode" && wants?.mode !== undefined;
    if (wants?.mode) await this.#insist("mode", wants.mode);
    let settled = wants?.mode;

    if (!isChosen && wants?.planning) {
      if (!(await this.#set(category, on))) log.note("The run is for planning, and the agent offers no mode for that.");
      else if (category === "mode") settled = on;
    } else if (!isChosen && this.#choices.get(category)?.current === on) await this.#set(category, off);

    if (asksIn === "always") return true;
    if (settled !== undefined) return asksIn.includes(settled);
    if (wants?.permissions !== "allow") return asksIn[0] !== undefined && this.#set("mode", asksIn[0]);
    if (reviews && this.#choices.get("mode")?.current === reviews[0]) await this.#set("mode", reviews[1]);
    return false;
  }

  async #insist(category: string, value: string): Promise<void> {
    if (await this.#set(category, value)) return;
    const own = this.#choices.get(category)?.values.join(", ") || "none";
    throw new TurnFailure("option_unsupported", `The agent has no ${category} ${value}. It offers: ${own}.`);
  }

  /** False if the agent does not offer the value, or refuses it. */
  async #set(category: string, value: string): Promise<boolean> {
    const choice = this.#choices.get(category);
    if (!choice || !(choice.open || choice.values.includes(value))) return false;
    try {
      const answer = await this.#send(...choice.request(value));
      choice.current = value;
      this.learn(answer);
      // An agent may answer with another mode than it was asked for.
      return choice.open || this.#choices.get(category)?.current === value;
    } catch (error) {
      if (error instanceof acp.RequestError && failureOf(error) === "agent_error") return false;
      throw error;
    }
  }
}
