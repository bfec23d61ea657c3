import * as Effect from "effect/Effect";
import type { Toolbox } from "../../actors/handlers/handler.ts";
import { readSettings } from "../../sql/settings.ts";
import type { Until } from "../following.ts";
import { type Fx, type Gateway } from "../gateway.ts";
import * as inputs from "../inputs.ts";
import type { CallOptions } from "../transaction.ts";
import type { Collected } from "../views.ts";
import { makeOrphanCollector } from "./orphans.ts";
import { makeOutcomeOf } from "./outcome.ts";
import { makeWorkspaceCollector } from "./workspaces.ts";

export type Collect = (
  input?: typeof inputs.Collect.Encoded,
  options?: Omit<CallOptions, "transaction">,
) => Fx<Collected>;

export function makeCollect(gateway: Gateway, tools: Toolbox, until: Until): Collect {
  const { node } = tools;
  const collectWorkspaces = makeWorkspaceCollector(gateway, tools, makeOutcomeOf(until));
  const collectOrphans = makeOrphanCollector(gateway, tools, makeOutcomeOf(until));

  return (input = {}, options) =>
    gateway.query(
      inputs.Collect,
      Effect.fnUntraced(function* ({ dryRun = false }, from) {
        node.settings = yield* from.run(readSettings, null);
        if (!node.mayTouchOutside()) {
          return {
            dryRun,
            workspaces: [],
            orphans: [],
            skipped: ["nothing was looked at: this node is drained, on a copy, or under a restore"],
          };
        }
        return { dryRun, workspaces: yield* collectWorkspaces(from, dryRun), ...(yield* collectOrphans(from, dryRun)) };
      }),
    )(input, { ...options, transaction: undefined });
}
