import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { erasureChart } from "../../machines/erasure/machine.ts";
import { erasureNeed } from "../../machines/erasure/protocol.ts";
import { explanationOf } from "../core/view.ts";
import { defineKind } from "../define.ts";
import { makeTenants, type Tenants } from "./commands.ts";
import { dropErasedCaches } from "./files.ts";
import { erasureHandlers } from "./handlers.ts";

export const erasure = defineKind({
  ...erasureChart,
  about:
    "Ends all that one tenant has, and then deletes its files and rows. Once it is over, it no longer knows the tenant's name.",
  isInternal: true,
  view: {
    schema: explanationOf("erasure", {
      status: Schema.Literals(["erasing", "erased"]),
      tenant: Schema.NullOr(Schema.String),
    }),
    actions: ["retry", "discard"],
    caption: ({ context: { tenant } }) => ({ title: tenant }),
    details: ({ context: { tenant } }) => Effect.succeed({ tenant }),
  },
  host: (tools) => ({
    handlers: erasureHandlers(tools),
    needs: () => [{ name: erasureNeed }],
    tidy: Effect.suspend(() => dropErasedCaches(tools)),
  }),
  commands: (tools): { readonly tenants: Tenants } => ({ tenants: makeTenants(tools) }),
  retiring: {
    loss: ({ context: { hosts }, pending }, host) =>
      pending.call?.type === "wipe" && hosts.includes(host) ? "an erased tenant's files are left on it" : null,
    news: (_, host) => Effect.succeed({ type: "host.retired", host }),
  },
});
