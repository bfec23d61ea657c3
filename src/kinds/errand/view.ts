import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, Int } = Schema;

const schema = explanationOf("errand", { job: Text, failures: Int });

export const viewOfErrand: KindView<EntityOf<"errand">, typeof schema> = {
  schema,
  actions: ["retry", "discard"],
  caption: ({ context: { job } }) => ({ title: job }),
  details: ({ context: { job, failures } }) => Effect.succeed({ job, failures }),
};
