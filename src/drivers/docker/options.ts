import * as Schema from "effect/Schema";

const Count = Schema.Int.check(Schema.isGreaterThan(0));

/** What a lease may ask for. */
export const DockerSpec = Schema.Struct({
  image: Schema.optional(Schema.NonEmptyString),
  cpus: Schema.optional(Schema.Finite.check(Schema.isGreaterThan(0))),
  memoryBytes: Schema.optional(Count),
  pidsMax: Schema.optional(Count),
  network: Schema.optional(Schema.NonEmptyString),
  user: Schema.optional(Schema.NonEmptyString),
});

/** What a lease may ask for. It has no say over `AutoRemove`, which would turn a stop into a destroy. */
export type DockerSpec = typeof DockerSpec.Type;

/** Settings of the Docker driver. Only the host can grant mounts or privilege; a lease's spec cannot. */
export interface DockerDriverOptions {
  /** The engine's Unix socket. Defaults to DOCKER_HOST, then to the Docker context's, then to Docker's usual places. */
  readonly socketPath?: string;
  /** Where to remember generations across restarts. */
  readonly stateDirectory?: string;
  /** For every lease, unless its spec says otherwise. */
  readonly defaults?: DockerSpec;
  readonly mounts?: ReadonlyArray<{ readonly source: string; readonly target: string; readonly readOnly?: boolean }>;
  readonly privileged?: boolean;
}
