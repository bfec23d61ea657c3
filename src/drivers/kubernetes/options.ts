import * as Schema from "effect/Schema";

const Count = Schema.Int.check(Schema.isGreaterThan(0));

/** What a lease may ask for. */
export const KubernetesSpec = Schema.Struct({
  image: Schema.optional(Schema.NonEmptyString),
  cpus: Schema.optional(Schema.Finite.check(Schema.isGreaterThan(0))),
  memoryBytes: Schema.optional(Count),
  storageBytes: Schema.optional(Count),
});

/** What a lease may ask for. It wins over the templates. */
export type KubernetesSpec = typeof KubernetesSpec.Type;

/** Part of a manifest, as it is written in YAML. The API server checks its `spec`, and refuses a misspelt field. */
export interface KubernetesTemplate {
  readonly metadata?: {
    readonly labels?: Readonly<Record<string, string>>;
    readonly annotations?: Readonly<Record<string, string>>;
  };
  readonly spec?: object;
}

/** Settings of the Kubernetes driver. Only the host can grant volumes, placement or privilege; a lease's spec cannot. */
export interface KubernetesDriverOptions {
  /** Where sandboxes are made. Defaults to the context's namespace. */
  readonly namespace?: string;
  /** The path of a kubeconfig. Defaults to KUBECONFIG, then to this pod's service account, then to ~/.kube/config. */
  readonly kubeconfig?: string;
  /** Defaults to the kubeconfig's current one. */
  readonly context?: string;
  /** For every lease, unless its spec says otherwise. */
  readonly defaults?: KubernetesSpec;
  /** Every pod starts from this. Runs work in its container named `sandbox`, which is added if it has none. */
  readonly podTemplate?: KubernetesTemplate;
  /** Every volume claim starts from this. */
  readonly volumeClaimTemplate?: KubernetesTemplate;
  /** How long the connection of an `exec` may answer nothing before it counts as lost. Defaults to 30 s. */
  readonly silenceMs?: number;
}
