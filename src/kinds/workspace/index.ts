import * as Effect from "effect/Effect";
import { refusal } from "../../errors.ts";
import { delays } from "../../limits.ts";
import type { Entity } from "../../machines/core/entity.ts";
import { waitOf } from "../../machines/core/lifecycle.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { Left } from "../../machines/core/write-off.ts";
import { workspaceChart } from "../../machines/workspace/lifecycle.ts";
import type { Toolbox } from "../core/toolbox.ts";
import { defineKind } from "../define.ts";
import { workspaceHandlers } from "./handlers.ts";
import { declareContracts, providerNeedsOf } from "./providers.ts";
import { stakesOfWorkspace } from "./stakes.ts";
import { viewOfWorkspace } from "./view.ts";

function left({ context: { place, storage, branch, host } }: EntityOf<"workspace">): Left {
  return { provider: place.provider, binding: storage?.binding ?? null, path: storage?.path ?? null, branch, host };
}

/** A discard of what was shown looks afresh first. A caller who can wait is told if that spares it. */
const confirm = Effect.fnUntraced(function* ({ until, node }: Toolbox, tenant: string, { id, status }: Entity) {
  const looked = until(
    { tenant, kind: "workspace", id },
    ({ entity }) => !(entity as EntityOf<"workspace">).tags.includes("confirming"),
  );
  const found = yield* Effect.timeoutOption(looked, delays.collectWaitMs);
  if (found._tag === "None") return status;
  const after = found.value.entity as EntityOf<"workspace">;
  if (after.status === "removing" || after.status === "removed") return after.status;
  return yield* refusal("conflict", `workspace ${id} is kept: ${waitOf(node.lifecycleOf(after), after)?.reason}`);
});

export const workspace = defineKind({
  ...workspaceChart,
  about:
    "A checkout from a provider. Once it is idle it is inspected, and it is removed only if nothing would be lost or an operator discards it.",
  view: viewOfWorkspace,
  host: (tools) => ({
    handlers: workspaceHandlers(tools),
    needs: () => providerNeedsOf(tools),
    declare: Effect.suspend(() => declareContracts(tools)),
  }),
  fixing: {
    discardEvent: (entity, { seen, writeOff }) =>
      writeOff
        ? { type: "write_off", left: left(entity) }
        : { type: "discard", ...(seen === undefined ? {} : { asShown: true }) },
    stakes: stakesOfWorkspace,
    confirmDiscard: (tools, tenant, entity) =>
      entity.tags.includes("confirming") ? confirm(tools, tenant, entity) : null,
  },
  retiring: {
    loss: (entity, host) => {
      if (entity.context.host !== host) return null;
      const { path, binding } = left(entity);
      return entity.status === "removed"
        ? "nothing: it was removed"
        : `whatever was not pushed from ${path ?? binding}`;
    },
    news: (entity) => Effect.succeed({ type: "host.retired", left: left(entity) }),
  },
});
