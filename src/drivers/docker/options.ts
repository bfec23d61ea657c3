import * as Schema from "effect/Schema";

const Count = Schema.Int.check(Schema.isGreaterThan(0));

/** What a lease may ask for. */
export const DockerSpec = Schema.Struct({
  image: Schema.optional(Schema.NonEmptyString),
  /** Whether to pull the image if the engine lacks it. */
  pull: Schema.optional(Schema.Boolean),
  cpus: Schema.optional(Schema.Finite.check(Schema.isGreaterThan(0))),
  memoryBytes: Schema.optional(Count),
  pidsMax: Schema.optional(Count),
  network: Schema.optional(Schema.NonEmptyString),
  user: Schema.optional(Schema.NonEmptyString),
});

/** What a lease may ask for. It has no say over `AutoRemove`, which would turn a stop into a destroy. */
export type DockerSpec = typeof DockerSpec.Type;

/** An engine that is reached over the network. */
export interface RemoteEngine {
  /** `tcp://HOST:PORT`. It means TLS if there is a `tls`. */
  readonly url: string;
  /** The contents of PEM files. Without a `ca`, the engine's certificate must be one that Node trusts. */
  readonly tls?: { readonly ca?: string; readonly cert?: string; readonly key?: string };
}

/** Settings of the Docker driver. Only the host can grant mounts or privilege; a lease's spec cannot. */
export interface DockerDriverOptions {
  /** The engine's Unix socket. Defaults to DOCKER_HOST, then to the Docker context's, then to Docker's usual places. */
  readonly socketPath?: string;
  /**
   * Treats containers as remote sandboxes: runs and their checkouts live inside, and any node may take them over. Every
   * node must reach the same engine. With `true` it is found as usual, except that DOCKER_HOST may be `tcp://`.
   */
  readonly remote?: boolean | RemoteEngine;
  /** Logins for pulling images, by the host in the image's name. Docker Hub is `docker.io`. */
  readonly registries?: Readonly<Record<string, { readonly username: string; readonly password: string }>>;
  /** Where to remember generations across restarts. */
  readonly stateDirectory?: string;
  /** For every lease, unless its spec says otherwise. */
  readonly defaults?: DockerSpec;
  /** With `remote`, a source is a path on the engine's machine. */
  readonly mounts?: ReadonlyArray<{ readonly source: string; readonly target: string; readonly readOnly?: boolean }>;
  readonly privileged?: boolean;
}
