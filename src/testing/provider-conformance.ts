import * as Effect from "effect/Effect";
import type { Contract, Inspection, Origin, Prepared } from "../machines/workspace/storage.ts";
import type { ProviderConnection } from "../providers/connection.ts";
import type { BoundRequest, PrepareRequest, RemoveRequest } from "../providers/provider.ts";
import { answer, check, connect, creation, type MakeProvider, refusal, requestFor } from "./provider-trial.ts";

/** What the suite cannot know about a provider. */
interface ProviderConformanceOptions {
  /** A source with at least one commit, whose fresh checkouts can be removed. */
  readonly source: Origin;
  /** Does what an agent would: leaves a new, uncommitted file in the checkout. */
  addWork(prepared: Prepared): void | Promise<void>;
}

/** A workspace made for one rule. */
interface Workspace {
  readonly created: PrepareRequest;
  readonly prepared: Prepared;
  /** A new request about it. */
  readonly about: (changes?: Partial<BoundRequest>) => BoundRequest;
  /** A request to remove it, at the HEAD that it was made with. */
  readonly removal: (changes?: Partial<RemoveRequest>) => RemoveRequest;
  /** Prepares it again in the next generation, which later requests then use. */
  readonly reopen: () => Promise<Prepared>;
}

interface Trial extends Workspace {
  readonly provider: ProviderConnection;
  readonly contract: Contract;
  readonly addWork: () => void | Promise<void>;
  readonly another: (changes?: Partial<PrepareRequest>) => Promise<Workspace>;
  /** Replaces the provider with a new one, which remembers only what was stored. */
  readonly restart: () => Promise<ProviderConnection>;
}

const holdsWork = ({ dirty, untracked, localOnlyData }: Inspection) => dirty || untracked || localOnlyData;

const rules: Record<string, (trial: Trial) => Promise<void>> = {
  async "a repeated prepare gives the same workspace and leaves its work alone"(trial) {
    await trial.addWork();
    const provider = await trial.restart();
    const again = await answer(provider.prepare(trial.created));
    check(again.binding === trial.prepared.binding, "the binding changed");
    check(again.branch === trial.prepared.branch, "the branch changed");
    check(holdsWork(await answer(provider.inspect(trial.about()))), "the work is gone");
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

  async "finalize, if declared, accepts unfinished work and gives HEAD"({ provider, contract, about, addWork }) {
    if (!contract.finalize) return;
    await addWork();
    const { head } = await answer(provider.finalize(about()));
    check(head === (await answer(provider.inspect(about()))).head, "finalize and inspect gave different HEADs");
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

/** The rules that every provider must keep, as tests for any runner. Each discards the workspaces that it made. */
export function providerConformance(
  makeProvider: MakeProvider,
  options: ProviderConformanceOptions,
): ReadonlyArray<{ readonly name: string; readonly run: () => Promise<void> }> {
  return Object.entries(rules).map(([name, rule]) => ({
    name,
    run: () =>
      runTrial(makeProvider, options, rule).catch((cause: unknown) => {
        const detail = cause instanceof Error ? cause.message : String(cause);
        throw new Error(`The provider broke the rule "${name}": ${detail}`, { cause });
      }),
  }));
}

async function runTrial(
  makeProvider: MakeProvider,
  options: ProviderConformanceOptions,
  rule: (trial: Trial) => Promise<void>,
): Promise<void> {
  let connected = await connect(makeProvider);
  const made: Workspace[] = [];

  async function another(changes: Partial<PrepareRequest> = {}): Promise<Workspace> {
    const created = { ...creation(options.source, connected.contract), ...changes };
    const workspace = await makeWorkspace(() => connected.provider, created);
    made.push(workspace);
    return workspace;
  }

  async function restart(): Promise<ProviderConnection> {
    await connected.close();
    connected = await connect(makeProvider);
    return connected.provider;
  }

  try {
    const first = await another();
    await rule({ ...connected, ...first, another, restart, addWork: () => options.addWork(first.prepared) });
  } finally {
    for (const { removal } of made) await answer(Effect.ignore(connected.provider.remove(removal({ discard: true }))));
    await connected.close();
  }
}

async function makeWorkspace(provider: () => ProviderConnection, created: PrepareRequest): Promise<Workspace> {
  const prepared = await answer(provider().prepare(created));
  let { binding } = prepared;
  let { generation } = created;
  const about: Workspace["about"] = (changes) => ({ ...requestFor(created, { generation }), binding, ...changes });
  const { head } = await answer(provider().inspect(about()));
  return {
    created,
    prepared,
    about,
    removal: (changes) => ({ ...about(), expectedHead: head, ...changes }),
    async reopen() {
      generation += 1;
      const reopened = await answer(provider().prepare({ ...created, ...about(), intent: "existing" }));
      binding = reopened.binding;
      return reopened;
    },
  };
}
