import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import { limits } from "../../limits.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { quote } from "../../shell.ts";
import { readPayload } from "../../sql/reads.ts";
import { cutTo } from "../core/items.ts";
import { titlesIn } from "../core/titles.ts";
import type { StoredInput } from "./stored-input.ts";

export function hasCommand({ context }: EntityOf<"run">): boolean {
  return context.spec.execution !== "hosted";
}

/** What a run was told to do. Its variables are left out, since they may be secret. */
export function ordersOf(
  entity: EntityOf<"run">,
  { tenant, run }: Reader,
): Fx<{ command: readonly string[] | null; prompt: string | null }> {
  const key = { tenant, kind: "run", id: entity.id, name: "input" };
  return Effect.map(hasCommand(entity) ? run(readPayload, key) : Effect.succeed(null), (body) => {
    const { command = null, acp } = (body ?? {}) as StoredInput;
    return { command, prompt: acp ? cutTo(acp.prompt, limits.lineCharsMax) : null };
  });
}

export function commandLines(reader: Reader, ids: readonly string[]): Fx<Map<string, string>> {
  return titlesIn(reader, { kind: "run", ids, name: "input", path: ["command"] }, (words) =>
    words.map(quote).join(" "),
  );
}

/** The first line of each run's prompt, or else its command. */
export const purposesOf: (reader: Reader, ids: readonly string[]) => Fx<Map<string, string>> = Effect.fnUntraced(
  function* (reader, ids) {
    const prompts = yield* titlesIn(reader, { kind: "run", ids, name: "input", path: ["acp", "prompt"] });
    const others = ids.filter((id) => !prompts.has(id));
    return new Map([...prompts, ...(yield* commandLines(reader, others))]);
  },
);
