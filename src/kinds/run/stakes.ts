import * as Effect from "effect/Effect";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { owesExport } from "../../machines/run/settlement.ts";
import { describeFinalizationFailure } from "../../machines/run/waits.ts";
import { relatives } from "../core/read.ts";
import type { Loss } from "../core/stakes.ts";

/** Discarding a run writes off its failed export, so that its sandboxes are no longer kept for that. */
export function stakesOfRun({ context, tags }: EntityOf<"run">, reader: Reader): Fx<Partial<Loss>> {
  if (!tags.includes("ended") || !owesExport(context)) return Effect.succeed({});
  const ids = context.leases.flatMap(({ id }) => id ?? []);
  return Effect.map(relatives(reader, "lease", ids), (leases) => {
    const left = leases.filter((lease) => !lease.tags.includes("ended"));
    const [first] = left;
    return {
      loss: "Its export is written off. Work that is only in its sandboxes is lost when they are destroyed.",
      path: context.workspace?.path ?? null,
      host: context.host ?? first?.context.host ?? null,
      driver: first?.context.terms.driver ?? null,
      ref: first?.context.ref ?? null,
      notes: [
        `It is not exported because ${describeFinalizationFailure(context).replace(/\.?$/, ".")}`,
        ...left.map(
          ({ id, context: { terms, ref } }) => `Lease ${id} (${terms.driver} ${ref}) is no longer kept for it.`,
        ),
      ],
    };
  });
}
