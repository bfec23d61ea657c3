// The host's templates, checked as far as the driver reads or sets them. The rest is for the API server to judge.
import * as Result from "effect/Result";
import * as Schema from "effect/Schema";
import { DriverError } from "../driver.ts";
import type { KubernetesDriverOptions } from "./options.ts";

/** The name of the container that runs work in, and of the volume that keeps their files. */
export const sandboxName = "sandbox";

const { optional } = Schema;
const open = <Fields extends Schema.Struct.Fields>(fields: Fields) =>
  Schema.StructWithRest(Schema.Struct(fields), [Schema.Record(Schema.String, Schema.Unknown)]);

const Texts = Schema.Record(Schema.String, Schema.String);
const Amounts = Schema.Record(Schema.String, Schema.Union([Schema.String, Schema.Finite]));
const Resources = open({ requests: optional(Amounts), limits: optional(Amounts) });
const Named = Schema.Array(open({ name: Schema.String }));
const Metadata = Schema.Struct({ labels: optional(Texts), annotations: optional(Texts) });

const Container = open({
  name: Schema.String,
  image: optional(Schema.String),
  env: optional(Named),
  volumeMounts: optional(Named),
  resources: optional(Resources),
}).check(
  Schema.makeFilter((container) => {
    const taken = ["command", "args", "workingDir"].find((key) => container[key] !== undefined);
    return container.name !== sandboxName || taken === undefined || `the driver sets the sandbox's ${taken}`;
  }),
);

const PodSpec = open({
  containers: optional(Schema.Array(Container)),
  volumes: optional(Named),
  // A container that came back by itself would hide that its processes had died.
  restartPolicy: optional(Schema.Literal("Never")),
  automountServiceAccountToken: optional(Schema.Literal(false)),
});

const ClaimSpec = open({ resources: optional(Resources) });

const Templates = Schema.Struct({
  podTemplate: Schema.Struct({ metadata: optional(Metadata), spec: optional(PodSpec) }),
  volumeClaimTemplate: Schema.Struct({ metadata: optional(Metadata), spec: optional(ClaimSpec) }),
});

export type Templates = typeof Templates.Type;

/** Throws for a template that the driver cannot keep its promises with. */
export function readTemplates({ podTemplate = {}, volumeClaimTemplate = {} }: KubernetesDriverOptions): Templates {
  const given = { podTemplate, volumeClaimTemplate };
  const result = Schema.decodeUnknownResult(Templates)(given, { onExcessProperty: "error" });
  if (Result.isSuccess(result)) return result.success;
  throw new DriverError("invalid_spec", `A template is not valid: ${result.failure.message.replaceAll(/\s+/g, " ")}`);
}
