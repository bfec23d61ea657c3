import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, Array: Many } = Schema;

const schema = explanationOf("sweep", { leaseId: Text, driver: Text, twins: Many(Text) });

export const viewOfSweep: KindView<EntityOf<"sweep">, typeof schema> = {
  schema,
  actions: ["retry"],
  caption: ({ context: { driver, lease } }) => ({ title: `${driver}, after lease ${lease}` }),
  details: ({ context: { lease, driver, twins } }) => Effect.succeed({ leaseId: lease, driver, twins }),
};
