import * as Effect from "effect/Effect";
import type { Origin, Prepared } from "../machines/workspace/storage.ts";
import type { ProviderConnection } from "../providers/connection.ts";
import type { PrepareRequest } from "../providers/provider.ts";
import { rebuildingRules, rules, type Trial, type Workspace } from "./provider-rules.ts";
import { answer, connect, creation, type MakeProvider, requestFor } from "./provider-trial.ts";

/** What the suite cannot know about a provider. */
interface ProviderConformanceOptions {
  /** A source with at least one commit, whose fresh checkouts can be removed. */
  readonly source: Origin;
  /** Does what an agent would: leaves a new, uncommitted file in the checkout. */
  addWork(prepared: Prepared): void | Promise<void>;
  /** Deletes the checkout behind the provider's back. Give it if the provider rebuilds what has vanished. */
  readonly loseCheckout?: (prepared: Prepared) => void | Promise<void>;
}

/** The rules that every provider must keep, as tests for any runner. Each discards the workspaces that it made. */
export function providerConformance(
  makeProvider: MakeProvider,
  options: ProviderConformanceOptions,
): ReadonlyArray<{ readonly name: string; readonly run: () => Promise<void> }> {
  const { loseCheckout } = options;
  return Object.entries({ ...rules, ...(loseCheckout && rebuildingRules(loseCheckout)) }).map(([name, rule]) => ({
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
  async function reuse(): Promise<Prepared> {
    const { branch } = prepared;
    const again = await answer(provider().prepare({ ...created, ...about(), branch, intent: "existing" }));
    binding = again.binding;
    return again;
  }
  return {
    created,
    prepared,
    about,
    removal: (changes) => ({ ...about(), expectedHead: head, ...changes }),
    reuse,
    reopen() {
      generation += 1;
      return reuse();
    },
  };
}
