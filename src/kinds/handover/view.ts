import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { handoverId } from "../../machines/handover/agreement.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, NullOr } = Schema;
const Maybe = NullOr(Text);

const schema = explanationOf("handover", {
  taskId: Text,
  runId: Text,
  fromRunId: Text,
  handoverId: Maybe,
  refusedBy: Maybe,
});

export const viewOfHandover: KindView<EntityOf<"handover">, typeof schema> = {
  schema,
  actions: [],
  caption: ({ context: { from, refusedBy } }) => ({
    title: `from run ${from.run}`,
    ...(refusedBy !== null && { problem: `it was refused by the check ${refusedBy}` }),
  }),
  details: ({ id, context: { task, from, receipt: agreement, refusedBy } }) =>
    Effect.succeed({
      taskId: task,
      runId: id,
      fromRunId: from.run,
      handoverId: agreement && handoverId(agreement),
      refusedBy,
    }),
};
