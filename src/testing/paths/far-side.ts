import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { type AcquireCall, type Driver, DriverError, labelKeys, type ResourceCall } from "../../drivers/driver.ts";
import type { Origin } from "../../machines/workspace/storage.ts";
import { type BoundRequest, type Provider, WorkspaceError } from "../../providers/provider.ts";
import { driverTimeoutMs } from "./samples.ts";

/** A driver and a provider, and what each should be asked for. */
export interface Integration {
  readonly driver: Driver;
  readonly spec: Readonly<Record<string, unknown>>;
  readonly provider: Provider;
  readonly source: Origin | undefined;
}

/** Stands between one path's handlers and an integration. It notes each call, and bends it to the path's outcome. */
export class FarSide {
  /** The outcome that the path wants of the call in hand. */
  outcome = "succeeds";
  readonly calls: { readonly operation: string; readonly operationId: string }[] = [];
  /** The last error that the integration threw of its own accord. */
  error: unknown;
  readonly #integration: Integration;
  readonly #tenant: string;
  /** The real resource behind each ref that a path has used. */
  readonly #refs = new Map<string, string>();
  readonly #standing = new Set<string>();
  #checkout: BoundRequest | undefined;

  constructor(integration: Integration, tenant: string) {
    this.#integration = integration;
    this.#tenant = tenant;
  }

  /** Makes a call as the outcome says: in full, not at all, or with its reply lost. */
  async bend<A>(operation: string, operationId: string, denial: () => A, call: () => A | PromiseLike<A>): Promise<A> {
    this.calls.push({ operation, operationId });
    if (this.outcome === "is denied") return denial();
    if (this.outcome === "finds no room") throw new DriverError("capacity");
    if (this.outcome === "finds its workspace moved") throw new DriverError("workspace_moved");
    const answer = await Promise.resolve()
      .then(call)
      .catch((error: unknown) => {
        this.error = error;
        throw error;
      });
    if (this.outcome === "loses its reply") throw new Error("the path runner lost this reply");
    return answer;
  }

  acquire(call: AcquireCall): Promise<{ readonly ref: string }> {
    return this.bend("acquire", call.operationId, unauthorized, () => this.#acquire(call));
  }

  change<A>(
    operation: string,
    call: ResourceCall,
    make: (driver: Driver, call: ResourceCall) => Promise<A>,
  ): Promise<A> {
    const { driver } = this.#integration;
    return this.bend<A>(operation, call.operationId, unauthorized, async () => {
      const ref = this.#refs.get(call.ref) ?? (await this.#conjure(call.ref, {}));
      if (this.outcome === "finds it gone") await driver.destroy({ ...call, ref, operationId: randomUUID() });
      const answer = await make(driver, { ...call, ref });
      if (answer === "destroyed" || answer === "gone") this.#standing.delete(ref);
      return answer;
    });
  }

  list(query: Parameters<Driver["list"]>[0]): ReturnType<Driver["list"]> {
    return this.bend("list", "", unauthorized, async () => {
      const listed = await this.#integration.driver.list(query);
      if (this.outcome !== "finds a twin") return listed;
      if (!this.#refs.has("twin")) await this.#conjure("twin", query.labels);
      return [{ ref: "twin", labels: query.labels, createdAt: Date.now() }];
    });
  }

  /** A host registers a resource that it has, so a ref whose resource has gone must stand for a new one. */
  renew(ref: string): void {
    if (!this.#standing.has(this.#refs.get(ref) ?? "")) this.#refs.delete(ref);
  }

  async requireGone(ref: string): Promise<void> {
    const state = await this.#integration.driver.inspect({ ...this.#call("l"), ref: this.#refs.get(ref) ?? ref });
    assert.equal(state, "gone", `the lease has come to rest, and its resource is ${state}`);
  }

  /** The provider, as one that has every ability which the paths count on. */
  provider(): Required<Omit<Provider, "name" | "contract" | "diff" | "forget">> {
    const { provider, source } = this.#integration;
    const { modes, strategies, ancestry } = provider.contract;
    const sourced = <R extends { source: Origin }>(request: R): R => ({ ...request, source: source ?? request.source });
    const pick = <T>(wanted: T, offered: readonly T[]) => (offered.includes(wanted) ? wanted : (offered[0] ?? wanted));
    return {
      prepare: (request, signal) =>
        this.bend("prepare", request.operationId, noCredential, async () => {
          const suited = { mode: pick(request.mode, modes), strategy: pick(request.strategy, strategies) };
          const prepared = await provider.prepare({ ...sourced(request), ...suited }, signal);
          this.#checkout = { ...sourced(request), binding: prepared.binding };
          return prepared;
        }),
      inspect: (request, signal) =>
        this.bend("inspect", "", noCredential, async () => ({
          ...(await provider.inspect(sourced(request), signal)),
          ...(ancestry ? {} : { mergedIntoBase: true }),
          ...(this.outcome === "finds work" ? { dirty: true } : {}),
        })),
      finalize: (request, signal) =>
        this.bend("finalize", request.operationId, noCredential, async () => {
          const { binding, head, branch } = await (provider.contract.finalize && provider.finalize
            ? provider.finalize(sourced(request), signal)
            : provider.inspect({ ...sourced(request), operationId: randomUUID() }, signal));
          return { binding, head, branch };
        }),
      reclaim: (request, signal) =>
        this.bend("reclaim", "", noCredential, async () =>
          provider.contract.reclaim && provider.reclaim
            ? provider.reclaim(sourced(request), signal)
            : { binding: request.binding, paths: 0, bytes: 0 },
        ),
      remove: (request, signal) =>
        this.bend("remove", request.operationId, noCredential, async () => {
          if (this.outcome === "finds work") return { binding: request.binding, outcome: "kept" };
          const removal = await provider.remove(sourced(request), signal);
          if (removal.outcome === "removed") this.#checkout = undefined;
          return removal;
        }),
    };
  }

  /** Removes whatever the path has left standing. */
  async cleanUp(): Promise<void> {
    const { driver, provider } = this.#integration;
    for (const ref of this.#standing) await driver.destroy({ ...this.#call("l"), ref });
    if (this.#checkout === undefined) return;
    const { operationId, deadline, signal } = this.#call("w");
    await provider.remove({ ...this.#checkout, operationId, deadline, expectedHead: "any", discard: true }, signal);
  }

  #call(lease: string, generation = 1000): Omit<ResourceCall, "ref"> {
    const limits = { deadline: Date.now() + driverTimeoutMs, signal: AbortSignal.timeout(driverTimeoutMs) };
    return { tenant: this.#tenant, lease, operationId: randomUUID(), generation, run: null, agent: null, ...limits };
  }

  async #acquire(call: AcquireCall): Promise<{ readonly ref: string }> {
    const acquired = await this.#integration.driver.acquire({ ...call, spec: this.#integration.spec });
    this.#refs.set(acquired.ref, acquired.ref);
    this.#standing.add(acquired.ref);
    return acquired;
  }

  /** Makes the resource that a path only names: a twin, an orphan, or one that the host registers. */
  async #conjure(name: string, labels: Readonly<Record<string, string>>): Promise<string> {
    const call = this.#call(randomUUID(), 1);
    const own = { [labelKeys.database]: "paths", [labelKeys.tenant]: call.tenant, [labelKeys.lease]: call.lease };
    const { ref } = await this.#acquire({ ...call, labels: { ...own, ...labels }, spec: {}, workspacePath: null });
    this.#refs.set(name, ref);
    return ref;
  }
}

function unauthorized(): never {
  throw new DriverError("unauthorized");
}

function noCredential(): never {
  throw new WorkspaceError("credential_unavailable");
}
