import * as Effect from "effect/Effect";
import * as Struct from "effect/Struct";
import { poolChart } from "../../machines/pool/machine.ts";
import { explanationOf } from "../core/view.ts";
import { defineKind } from "../define.ts";
import { makePools, PoolState, type Pools, stateOf } from "./commands.ts";

export const pool = defineKind({
  ...poolChart,
  about:
    "Keeps fresh sandboxes ready for one driver and spec. Each goes to one run, of any tenant, and never comes back.",
  isInternal: true,
  view: {
    schema: explanationOf("pool", Struct.omit(PoolState.fields, ["poolId"])),
    actions: ["retry"],
    caption: ({ context: { terms } }) => ({ title: `${terms.size} of ${terms.driver}` }),
    details: (entity) => Effect.succeed(Struct.omit(stateOf(entity), ["poolId"])),
  },
  commands: (tools): { readonly pools: Pools } => ({ pools: makePools(tools) }),
});
