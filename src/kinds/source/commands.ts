import * as Effect from "effect/Effect";
import type { Gateway, Operation } from "../../actors/gateway.ts";
import type { UnitOfWork } from "../../actors/unit-of-work.ts";
import { type MoorlineError, refusal } from "../../errors.ts";
import { delays, limits } from "../../limits.ts";
import { to, toEnsured } from "../../machines/core/protocols.ts";
import { Id } from "../../machines/core/text.ts";
import type { SourceSettings } from "../../machines/source/protocol.ts";
import type { Contract } from "../../machines/workspace/storage.ts";
import { lookUp } from "../../sql/reads.ts";
import { readSettings, type Settings } from "../../sql/settings.ts";
import { DefineSource } from "./inputs.ts";

export interface Sources {
  /** Makes or edits a source. Its repository, base ref and provider cannot change while a workspace has storage. */
  readonly define: Operation<typeof DefineSource, { readonly sourceId: string; readonly changed: boolean }>;
  /** Deletes a source that has no storage left, and retires its removed workspaces. */
  readonly delete: Operation<typeof Id, void>;
}

/** The refusal for a mode or strategy that the provider has said it lacks. */
export function unsupportedBy(
  settings: Settings,
  { place, mode, strategy }: Pick<SourceSettings, "place" | "mode" | "strategy">,
): MoorlineError | null {
  const contract = settings[`contract/${place.provider}`] as Contract | undefined;
  const lacking =
    contract?.modes.includes(mode) === false
      ? mode
      : contract?.strategies.includes(strategy) === false
        ? strategy
        : null;
  return lacking && refusal("unsupported", `the provider ${place.provider} does not support ${lacking}`);
}

/** Every new workspace passes through its source's lock, so under that lock this list is whole. */
const workspacesOf = ({ run, tenant }: UnitOfWork, key: string) =>
  run(lookUp, { tenant, kind: "workspace", key, limit: limits.messagesPerStepMax + 1 });

/** A password, or a user name that is really a token. Hosts do put plain names in their clone URLs. */
function holdsSecret(repository: string): boolean {
  const url = URL.parse(repository);
  const isToken =
    url?.protocol.startsWith("http") && /^(gh[pousr]_|github_pat_|glpat-)|^[a-zA-Z0-9_]{32,}$/.test(url.username);
  return Boolean(url?.password || isToken) || /^[^/@:]+:[^/@]+@[^/]+:/.test(repository);
}

const define = Effect.fnUntraced(function* (input: typeof DefineSource.Type, unit: UnitOfWork) {
  const { sourceId: id } = input;
  const found = yield* unit.find("source", id, true);
  const old = found === null || found.status === "deleted" ? undefined : found.context.settings;
  const {
    repository = old?.place.repository,
    provider = old?.place.provider ?? "git",
    baseRef = old?.place.baseRef ?? null,
  } = input;
  if (repository === undefined) return yield* refusal("invalid_input", "repository: is required for a new source");
  if (holdsSecret(repository))
    return yield* refusal("invalid_input", "repository: must not hold a password or a token; use a credential helper");

  const { copy = old?.rules.copy ?? [], setup: command = old?.rules.setup?.command } = input;
  const { setupTimeout: timeoutMs = old?.rules.setup?.timeoutMs ?? delays.setupMs } = input;
  if (!command && input.setupTimeout !== undefined)
    return yield* refusal("invalid_input", "setupTimeout: needs a setup command");

  const settings: SourceSettings = {
    place: { provider, repository, baseRef: baseRef || null },
    rules: {
      disposable: input.disposable ?? old?.rules.disposable ?? ["node_modules"],
      cooldownMs: input.cooldown ?? old?.rules.cooldownMs ?? delays.cooldownMs,
      acceptPushed: input.acceptPushed ?? old?.rules.acceptPushed ?? false,
      ...(copy.length > 0 && { copy }),
      ...(command && { setup: { command, timeoutMs } }),
    },
    mode: input.mode ?? old?.mode ?? "isolated_workspace",
    strategy: input.strategy ?? old?.strategy ?? "git_worktree",
    description: input.description === undefined ? (old?.description ?? null) : input.description,
  };
  const unsupported = unsupportedBy(yield* unit.run(readSettings, null), settings);
  if (unsupported !== null) return yield* unsupported;
  const workspaces = yield* workspacesOf(unit, id);
  yield* unit.send(toEnsured("source", { id, settings, revision: 1 }, { type: "define", settings, workspaces }));
  return { sourceId: id, changed: unit.changed({ kind: "source", id }) };
});

export function makeSources({ command }: Gateway): Sources {
  return {
    define: command(DefineSource, define),
    delete: command(
      Id,
      Effect.fnUntraced(function* (id, unit) {
        yield* unit.get("source", id);
        yield* unit.send(to("source", id, { type: "delete", workspaces: yield* workspacesOf(unit, id) }));
      }),
    ),
  };
}
