import * as Effect from "effect/Effect";
import type { Fx } from "../errors.ts";
import type { Toolbox } from "../kinds/core/toolbox.ts";
import { makeOrphanCollector } from "../kinds/sweep/collect.ts";
import { makeWorkspaceCollector } from "../kinds/workspace/collect.ts";
import { readSettings } from "../sql/settings.ts";
import type { CallOptions } from "../sql/transaction.ts";
import * as inputs from "./inputs.ts";
import type { Collected } from "./views.ts";

export type Collect = (
  input?: typeof inputs.Collect.Encoded,
  options?: Omit<CallOptions, "transaction">,
) => Fx<Collected>;

export function makeCollect(tools: Toolbox): Collect {
  const { node, gateway } = tools;
  const collectWorkspaces = makeWorkspaceCollector(tools);
  const collectOrphans = makeOrphanCollector(tools);

  return (input = {}, options) =>
    gateway.query(
      inputs.Collect,
      Effect.fnUntraced(function* ({ dryRun = false, reclaim = false }, from) {
        node.learn(yield* from.run(readSettings, null));
        if (!node.mayTouchOutside()) {
          return {
            dryRun,
            workspaces: [],
            orphans: [],
            skipped: ["nothing was looked at: this node is drained, on a copy, or under a restore"],
          };
        }
        return {
          dryRun,
          workspaces: yield* collectWorkspaces(from, { dryRun, reclaim }),
          ...(yield* collectOrphans(from, dryRun)),
        };
      }),
    )(input, { ...options, transaction: undefined });
}
