import { isDeepStrictEqual } from "node:util";
import * as Effect from "effect/Effect";
import * as Result from "effect/Result";
import type { Contract, Inspection, Prepared } from "../machines/workspace/storage.ts";
import type { ProviderConnection } from "../providers/connection.ts";
import type { BoundRequest, PrepareRequest, RemoveRequest } from "../providers/provider.ts";
import { answer, check, refusal } from "./provider-trial.ts";

/** A workspace made for one rule. */
export interface Workspace {
  readonly created: PrepareRequest;
  readonly prepared: Prepared;
  /** A new request about it. */
  readonly about: (changes?: Partial<BoundRequest>) => BoundRequest;
  /** A request to remove it, at the HEAD that it was made with. */
  readonly removal: (changes?: Partial<RemoveRequest>) => RemoveRequest;
  /** Prepares it as before a later run. */
  readonly reuse: () => Promise<Prepared>;
  /** Prepares it again in the next generation, which later requests then use. */
  readonly reopen: () => Promise<Prepared>;
}

/** What one rule is tried on. */
export interface Trial extends Workspace {
  readonly provider: ProviderConnection;
  readonly contract: Contract;
  readonly addWork: () => void | Promise<void>;
  readonly another: (changes?: Partial<PrepareRequest>) => Promise<Workspace>;
  /** Replaces the provider with a new one, which remembers only what was stored. */
  readonly restart: () => Promise<ProviderConnection>;
}

const holdsWork = ({ dirty, untracked, localOnlyData }: Inspection) => dirty || untracked || localOnlyData;

type Rules = Record<string, (trial: Trial) => Promise<void>>;

export const rules: Rules = {
  async "a repeated prepare gives the same workspace and leaves its work alone"(trial) {
    await trial.addWork();
    const provider = await trial.restart();
    const again = await answer(provider.prepare(trial.created));
    check(again.binding === trial.prepared.binding, "the binding changed");
    check(again.branch === trial.prepared.branch, "the branch changed");
    check(holdsWork(await answer(provider.inspect(trial.about()))), "the work is gone");
  },

  async "preparing a checkout that exists leaves its work alone, in any generation"(trial) {
    await trial.addWork();
    for (const prepare of [trial.reuse, trial.reopen]) {
      const { rebuiltAt } = await prepare();
      check(holdsWork(await answer(trial.provider.inspect(trial.about()))), "the work is gone");
      check(rebuiltAt === trial.prepared.rebuiltAt, "it was said to have been rebuilt");
    }
  },

  async "workspaces share nothing, even with one id in two tenants"({ provider, created, addWork, another }) {
    const others = [await another(), await another({ tenant: "another", workspace: created.workspace })];
    await addWork();
    for (const { about } of created.strategy === "git_worktree" ? others : []) {
      check(!holdsWork(await answer(provider.inspect(about()))), "work in one showed in another");
    }
  },

  async "inspect finds a new checkout clean, and sees work added later"({ provider, about, addWork }) {
    check(!holdsWork(await answer(provider.inspect(about()))), "a new checkout was said to hold work");
    await addWork();
    check(holdsWork(await answer(provider.inspect(about()))), "the work was not reported");
  },

  async "a fingerprint, if given, changes with the work and only with it"({ provider, about, addWork, restart }) {
    const clean = await answer(provider.inspect(about()));
    await addWork();
    const { fingerprint } = await answer(provider.inspect(about()));
    if (fingerprint === undefined) return;
    check(fingerprint !== clean.fingerprint, "it stayed the same when work was added");
    check(fingerprint === (await answer((await restart()).inspect(about()))).fingerprint, "it changed by itself");
  },

  async "finalize, if declared, accepts unfinished work and gives HEAD"({ provider, contract, about, addWork }) {
    if (!contract.finalize) return;
    await addWork();
    const { head } = await answer(provider.finalize(about()));
    check(head === (await answer(provider.inspect(about()))).head, "finalize and inspect gave different HEADs");
  },

  async "reclaim, if declared, leaves work alone"({ provider, contract, about, addWork }) {
    if (!contract.reclaim) return;
    await addWork();
    await answer(provider.reclaim(about()));
    check(holdsWork(await answer(provider.inspect(about()))), "the work is gone");
  },

  async "diff, if declared, changes nothing"({ provider, contract, about, addWork }) {
    if (!contract.diff) return;
    await addWork();
    const before = await answer(provider.inspect(about()));
    await answer(provider.diff(about()));
    check(isDeepStrictEqual(await answer(provider.inspect(about())), before), "the next inspection differs");
  },

  async "remove keeps work that was added after the inspection"({ provider, about, removal, addWork }) {
    await addWork();
    check((await answer(provider.remove(removal()))).outcome === "kept", "it answered removed");
    check(holdsWork(await answer(provider.inspect(about()))), "it answered kept, but the work is gone");
  },

  async "remove keeps a checkout whose HEAD is not the expected one"({ provider, removal }) {
    const { outcome } = await answer(provider.remove(removal({ expectedHead: "f".repeat(40) })));
    check(outcome === "kept", "it answered removed");
  },

  async "a clean checkout is removed, and a repeat answers removed"({ provider, removal, restart }) {
    const request = removal();
    check((await answer(provider.remove(request))).outcome === "removed", "it answered kept");
    check((await answer((await restart()).remove(request))).outcome === "removed", "the repeat answered kept");
  },

  async "discard removes a checkout that holds work"({ provider, removal, addWork }) {
    await addWork();
    check((await answer(provider.remove(removal({ discard: true })))).outcome === "removed", "it answered kept");
  },

  async "a discard with no binding removes what was made, or is refused"({ provider, about, removal, addWork }) {
    await addWork();
    const request = { ...removal({ discard: true }), binding: "", expectedHead: "" };
    const result = await answer(Effect.result(provider.remove(request)));
    // A provider need not know this request. An operator then has to write the workspace off.
    if (Result.isFailure(result)) return;
    check(result.success.outcome === "removed", "it answered kept");
    const left = await answer(Effect.result(provider.inspect(about())));
    check(
      Result.isFailure(left) || !(left.success.untracked || left.success.dirty),
      "it answered removed, but the work is still there",
    );
  },

  async "a removed workspace comes back at the HEAD that it had"({ provider, about, removal, reopen }) {
    const request = removal();
    await answer(provider.remove(request));
    await reopen();
    check((await answer(provider.inspect(about()))).head === request.expectedHead, "HEAD is elsewhere");
  },

  async "a request from an earlier generation is refused, even after a restart"(trial) {
    const stale = trial.removal();
    await answer(trial.provider.remove(stale));
    await trial.reopen();
    const provider = await trial.restart();
    await refusal("a late remove", "context_changed", provider.remove(stale));
    await refusal("a late prepare", "context_changed", provider.prepare(trial.created));
  },

  async "a request past its deadline is refused"({ provider, created, about, removal }) {
    const deadline = Date.now() - 1;
    await refusal("prepare", "deadline_exceeded", provider.prepare({ ...created, deadline }));
    await refusal("inspect", "deadline_exceeded", provider.inspect(about({ deadline })));
    await refusal("remove", "deadline_exceeded", provider.remove(removal({ deadline })));
  },

  async "a binding that is not the workspace's own is refused"({ provider, about, removal }) {
    const binding = "not-a-binding";
    await refusal("inspect", "binding_mismatch", provider.inspect(about({ binding })));
    await refusal("remove", "binding_mismatch", provider.remove(removal({ binding })));
  },
};

/** For a provider that makes a checkout again when it has vanished. */
export function rebuildingRules(lose: (prepared: Prepared) => void | Promise<void>): Rules {
  return {
    async "a checkout that has vanished is rebuilt, with a rebuiltAt that lasts until the next time"(trial) {
      await lose(trial.prepared);
      const rebuilt = await trial.reuse();
      check(rebuilt.rebuiltAt !== undefined, "it gave no rebuiltAt");
      check(rebuilt.branch === trial.prepared.branch, "the branch changed");
      await trial.restart();
      check((await trial.reuse()).rebuiltAt === rebuilt.rebuiltAt, "rebuiltAt changed with no rebuild");
      await lose(rebuilt);
      const { rebuiltAt } = await trial.reuse();
      check(rebuiltAt !== undefined && rebuiltAt !== rebuilt.rebuiltAt, "a second rebuild gave no new rebuiltAt");
    },
  };
}
