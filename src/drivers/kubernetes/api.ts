// Every request that the driver makes, and so every verb that its role needs.
import type * as Client from "@kubernetes/client-node";
import { kubernetesLimits } from "../../limits.ts";
import { DriverError } from "../driver.ts";
import { loadSdk } from "../sdk.ts";
import { nullIf, Refusal } from "./answers.ts";
import { type Claim, generationNote, type Place, readClaim, searchable } from "./claim.ts";
import { loadKubeconfig } from "./kubeconfig.ts";
import type { KubernetesDriverOptions } from "./options.ts";

/** A client for one cluster. */
export interface Connection {
  readonly sdk: typeof Client;
  readonly config: Client.KubeConfig;
  readonly namespace: string;
  /** Connections that requests share. They are replaced now and then, since a client's certificate may be. */
  pool?: { readonly dispatcher: ReturnType<Client.RequestContext["getDispatcher"]>; readonly until: number };
}

export async function connect(options: KubernetesDriverOptions): Promise<Connection> {
  const sdk = await loadSdk("@kubernetes/client-node", () => import("@kubernetes/client-node"));
  const config = loadKubeconfig(new sdk.KubeConfig(), options);
  const namespace = options.namespace ?? config.getContextObject(config.getCurrentContext())?.namespace;
  return { sdk, config, namespace: namespace || "default" };
}

const strictly = { fieldValidation: "Strict", body: {} } as const;

/** The requests of one call, which all end when its signal is aborted. */
export class Api {
  readonly connection: Connection;
  readonly signal: AbortSignal;
  readonly #core: Client.CoreV1Api;

  constructor(connection: Connection, signal: AbortSignal) {
    this.connection = connection;
    this.signal = signal;
    this.#core = connection.config.makeApiClient(connection.sdk.CoreV1Api);
  }

  async claim({ namespace, name }: Place): Promise<Claim | null> {
    const asked = this.#send((how) => this.#core.readNamespacedPersistentVolumeClaim({ namespace, name }, how));
    const found = await asked.catch(nullIf("NotFound"));
    return found && ours(found);
  }

  async claims(labels: Readonly<Record<string, string>>): Promise<Claim[]> {
    const labelSelector = Object.entries(searchable(labels))
      .map((label) => label.join("="))
      .join();
    const query = { namespace: this.connection.namespace, labelSelector, limit: kubernetesLimits.pageSize };
    const found: Claim[] = [];
    let _continue: string | undefined;
    do {
      const page = await this.#send((how) =>
        this.#core.listNamespacedPersistentVolumeClaim({ ...query, _continue }, how),
      );
      found.push(...page.items.flatMap((item) => readClaim(item) ?? []));
      _continue = page.metadata?._continue;
    } while (_continue);
    return found;
  }

  /** Null if the name is taken. */
  async createClaim({ namespace }: Place, manifest: object): Promise<Claim | null> {
    const request = { namespace, ...strictly };
    const asked = this.#send((how) => this.#core.createNamespacedPersistentVolumeClaim(request, how), manifest);
    const made = await asked.catch(nullIf("AlreadyExists", "Conflict"));
    return made && ours(made);
  }

  /** Null if the claim has changed since it was read. */
  async noteGeneration({ namespace, name, resourceVersion }: Claim, generation: number): Promise<Claim | null> {
    const request = { namespace, name, body: {} };
    const patch = { metadata: { resourceVersion, annotations: generationNote(generation) } };
    const asked = this.#send((how) => this.#core.patchNamespacedPersistentVolumeClaim(request, how), patch);
    const patched = await asked.catch(nullIf("NotFound", "Conflict"));
    return patched && ours(patched);
  }

  /** Does nothing if the claim has changed since it was read. */
  async deleteClaim({ namespace, name, uid, resourceVersion }: Claim): Promise<void> {
    const request = { namespace, name, body: { preconditions: { uid, resourceVersion } } };
    const asked = this.#send((how) => this.#core.deleteNamespacedPersistentVolumeClaim(request, how));
    await asked.catch(nullIf("NotFound", "Conflict"));
  }

  pod({ namespace, name }: Place): Promise<Client.V1Pod | null> {
    return this.#send((how) => this.#core.readNamespacedPod({ namespace, name }, how)).catch(nullIf("NotFound"));
  }

  /** Null if the name is taken. */
  createPod({ namespace }: Place, manifest: object): Promise<Client.V1Pod | null> {
    const asked = this.#send((how) => this.#core.createNamespacedPod({ namespace, ...strictly }, how), manifest);
    return asked.catch(nullIf("AlreadyExists", "Conflict"));
  }

  /** Spares a later pod of the same name. It is never forced, which would answer before the processes had ended. */
  async deletePod({
    metadata: { namespace = "", name = "", uid, deletionTimestamp } = {},
  }: Client.V1Pod): Promise<void> {
    if (deletionTimestamp) return;
    const request = { namespace, name, body: { preconditions: { uid } } };
    await this.#send((how) => this.#core.deleteNamespacedPod(request, how)).catch(nullIf("NotFound", "Conflict"));
  }

  /** A body given here goes as it is. The client's serializer would drop a misspelt field, or one newer than itself. */
  async #send<A>(request: (how: Client.ConfigurationOptions) => Promise<A>, body?: object): Promise<A> {
    const { connection, signal } = this;
    const pre = async (context: Client.RequestContext): Promise<Client.RequestContext> => {
      context.setSignal(signal);
      if (body) context.setBody(JSON.stringify(body));
      if (context.getHttpMethod() === "PATCH") context.setHeaderParam("Content-Type", "application/merge-patch+json");
      // Left to itself, the client makes a new TLS connection for every request.
      if (!connection.pool || connection.pool.until < Date.now()) {
        connection.pool = { dispatcher: context.getDispatcher(), until: Date.now() + kubernetesLimits.poolMs };
      }
      if (connection.pool.dispatcher) context.setDispatcher(connection.pool.dispatcher);
      return context;
    };
    const { middleware } = connection.sdk.createConfiguration({
      promiseMiddleware: [{ pre, post: async (response) => response }],
    });
    return request({ middleware, middlewareMergeStrategy: "append" }).catch((error: unknown) => {
      throw error instanceof connection.sdk.ApiException ? new Refusal(error.code, error.body) : error;
    });
  }
}

function ours(found: Client.V1PersistentVolumeClaim): Claim {
  const claim = readClaim(found);
  if (claim) return claim;
  throw new DriverError("invalid_spec", "The volume claim of that name was not made by this driver.");
}
