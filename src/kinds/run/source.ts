import * as Effect from "effect/Effect";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import { type Fx, refusal } from "../../errors.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { SourceSettings } from "../../machines/source/protocol.ts";
import type { Binding } from "../../machines/task/protocol.ts";
import { isInSandbox } from "../../machines/workspace/protocol.ts";
import { identityOf } from "../../providers/git/identity.ts";
import { relatives } from "../core/read.ts";
import { unsupportedBy } from "../source/commands.ts";
import { isDisabled } from "../workspace/providers.ts";

/** Whether a source would make this very checkout again, and only names its repository in another way. */
async function isAliasOf({ status, context }: EntityOf<"workspace">, { place, mode, strategy }: SourceSettings) {
  const known = context.place;
  const exists = context.holders.length > 0 || (context.storage !== null && !["removed", "retired"].includes(status));
  const isGit = place.provider === "git" && (known.provider === "git" || isInSandbox(context));
  const isAlike = place.baseRef === known.baseRef && mode === context.mode && strategy === context.strategy;
  if (!exists || !isGit || !isAlike || place.repository === known.repository) return false;
  // The checkout leads to a repository that has moved and been repaired. What cannot be read here proves nothing.
  const [given, ...others] = await Promise.all(
    [place.repository, known.repository, context.storage?.path ?? ""].map((it) => identityOf(it).catch(() => null)),
  );
  return Boolean(given) && others.some((other) => other?.id === given?.id);
}

/**
 * Refuses a source that cannot serve a task's run. A task that has its workspace keeps that one's provider, mode and
 * strategy, whatever the source's are by now.
 */
export const checkSource: (unit: UnitOfWork, id: string, task: string, binding: Binding | null) => Fx<void> =
  Effect.fnUntraced(function* (unit, id, task, binding) {
    const source = yield* unit.get("source", id);
    if (source.status === "deleted") return yield* refusal("not_found", `there is no source ${id}`);
    const isKept = binding?.chosen || (binding?.source === id && binding.sourceRevision === source.context.revision);
    const [saved] = yield* relatives(unit, "workspace", binding === null ? [] : [binding.workspace]);
    if (saved && !isKept && (yield* Effect.promise(() => isAliasOf(saved, source.context.settings)))) {
      const has = `task ${task} has a checkout of that repository through the source ${saved.context.source}`;
      return yield* refusal("conflict", `${has}; use that source, or another task`);
    }
    const terms = saved && isKept && saved.status !== "retired" ? saved.context : source.context.settings;
    const { provider } = terms.place;
    const settings = yield* unit.settings();
    if (isDisabled(settings, provider, unit.tenant))
      return yield* refusal("unavailable", `the provider ${provider} is disabled`);
    const unsupported = unsupportedBy(settings, terms);
    if (unsupported !== null) return yield* unsupported;
  });
