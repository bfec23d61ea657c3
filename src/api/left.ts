import type { Entity } from "../machines/core/entity.ts";
import type { Left } from "../machines/core/write-off.ts";
import type { ContextOf } from "../machines/protocols.ts";

/** What writing an entity off leaves on the far side, and where. Null for a kind that has nothing there. */
export function leftBy({ kind, context }: Entity): Left | null {
  if (kind === "lease") {
    const { terms, ref, host } = context as ContextOf<"lease">;
    return { driver: terms.driver, ref, host };
  }
  if (kind === "sweep") {
    const { driver, twins, host } = context as ContextOf<"sweep">;
    return { driver, ref: twins.join(" ") || null, host };
  }
  if (kind !== "workspace") return null;
  const { place, storage, branch, host } = context as ContextOf<"workspace">;
  return { provider: place.provider, binding: storage?.binding ?? null, path: storage?.path ?? null, branch, host };
}
