import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { Mode, Strategy } from "../../machines/workspace/storage.ts";
import { withoutCredentials } from "../../providers/address.ts";
import type { KindView } from "../core/view.ts";
import { explanationOf } from "../core/view.ts";

const { String: Text, Int, Boolean: Flag, NullOr, Array: Many } = Schema;
const Maybe = NullOr(Text);

const schema = explanationOf("source", {
  provider: Text,
  repository: Text,
  baseRef: Maybe,
  mode: Mode,
  strategy: Strategy,
  disposable: Many(Text),
  cooldownMs: Int,
  acceptPushed: Flag,
  copy: Many(Text),
  setup: Maybe,
  setupTimeoutMs: NullOr(Int),
  description: Maybe,
});

export const viewOfSource: KindView<EntityOf<"source">, typeof schema> = {
  schema,
  actions: [],
  caption: ({ context: { settings } }) => ({ title: withoutCredentials(settings.place.repository) }),
  details: ({ context: { settings } }) => {
    const { place, rules, ...rest } = settings;
    const { copy = [], setup, ...cleanup } = rules;
    return Effect.succeed({
      ...place,
      ...cleanup,
      copy,
      setup: setup?.command ?? null,
      setupTimeoutMs: setup?.timeoutMs ?? null,
      ...rest,
    });
  },
};
