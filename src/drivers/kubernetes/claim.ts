// What the driver writes on a volume claim. The claim is the resource, so every node can read all of it there.
import { createHash } from "node:crypto";
import type { V1PersistentVolumeClaim } from "@kubernetes/client-node";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { type AcquireCall, DriverError } from "../driver.ts";

type Labels = Readonly<Record<string, string>>;

/** Where a claim is, and its pod, which has the same name. */
export interface Place {
  readonly namespace: string;
  readonly name: string;
}

/** A claim that this driver made. */
export interface Claim extends Place {
  readonly uid: string;
  readonly resourceVersion: string;
  readonly labels: Labels;
  readonly spec: Readonly<Record<string, unknown>>;
  /** Null until an acquire has succeeded, so until then no run can have worked in it. */
  readonly generation: number | null;
  readonly createdAt: number;
  readonly isDeleted: boolean;
  readonly hasLostVolume: boolean;
}

const requestKey = "moorline.request";
const generationKey = "moorline.generation";

const readRequest = Schema.decodeUnknownOption(
  Schema.fromJsonString(
    Schema.Struct({
      labels: Schema.Record(Schema.String, Schema.String),
      spec: Schema.Record(Schema.String, Schema.Unknown),
    }),
  ),
);

export const refOf = ({ namespace, name }: Place): string => `${namespace}/${name}`;

export function placeOf(ref: string): Place {
  const [, namespace, name] = /^([a-z0-9][a-z0-9-]*)\/([a-z0-9][a-z0-9.-]*)$/.exec(ref) ?? [];
  if (namespace && name) return { namespace, name };
  throw new DriverError("invalid_spec", "The ref is not a volume claim's NAMESPACE/NAME.");
}

/** Null for a claim that somebody else made. */
export function readClaim({ metadata = {}, status }: V1PersistentVolumeClaim): Claim | null {
  const { namespace = "", name = "", uid = "", resourceVersion = "", annotations = {} } = metadata;
  const request = readRequest(annotations[requestKey]);
  if (Option.isNone(request)) return null;
  const generation = annotations[generationKey];
  return {
    namespace,
    name,
    uid,
    resourceVersion,
    ...request.value,
    generation: generation === undefined ? null : Number(generation),
    createdAt: metadata.creationTimestamp?.getTime() ?? Date.now(),
    isDeleted: Boolean(metadata.deletionTimestamp),
    hasLostVolume: status?.phase === "Lost",
  };
}

/** A resume is not told the spec, and a Kubernetes label cannot hold every value. */
export const requestNote = ({ labels, spec }: AcquireCall): Labels => ({
  [requestKey]: JSON.stringify({ labels, spec }),
});

export const generationNote = (generation: number): Labels => ({ [generationKey]: String(generation) });

/** Labels that Kubernetes accepts: a key or a value that it would not is replaced by its digest. */
export function searchable(labels: Labels): Labels {
  const fit = (text: string): string =>
    /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i.test(text) ? text : createHash("sha256").update(text).digest("hex").slice(0, 40);
  const fitted = Object.entries(labels).map(([key, value]) => [fit(key), fit(value)]);
  return { ...Object.fromEntries(fitted), "app.kubernetes.io/managed-by": "moorline" };
}
