import type { Lifecycle } from "../machines/core/lifecycle.ts";
import type { Kind } from "../machines/core/protocols.ts";
import type { DefinedKind } from "./core/kind.ts";
import { erasure } from "./erasure/index.ts";
import { errand } from "./errand/index.ts";
import { handover } from "./handover/index.ts";
import { lease } from "./lease/index.ts";
import { limit } from "./limit/index.ts";
import { monitor } from "./monitor/index.ts";
import { pool } from "./pool/index.ts";
import { run } from "./run/index.ts";
import { signal } from "./signal/index.ts";
import { source } from "./source/index.ts";
import { sweep } from "./sweep/index.ts";
import { task } from "./task/index.ts";
import { workspace } from "./workspace/index.ts";
import "./protocols.ts";

/** The built-in kinds. Of those that are bound to a machine, an earlier one's end leaves work for the later ones. */
export const builtInKinds = [
  task,
  run,
  monitor,
  signal,
  handover,
  source,
  workspace,
  lease,
  sweep,
  errand,
  limit,
  pool,
  erasure,
] as const;

export type BuiltInKind = (typeof builtInKinds)[number];

export const kinds: readonly Kind[] = builtInKinds.map(({ name }) => name);

/** Names come from outside, so the record has no prototype. */
export function byName<K extends DefinedKind, A>(
  all: readonly K[],
  pick: (kind: K) => A,
): Readonly<Record<K["name"], A>> {
  return Object.assign(Object.create(null), Object.fromEntries(all.map((kind) => [kind.name, pick(kind)])));
}

export const lifecycles: Readonly<Record<Kind, Lifecycle>> = byName(builtInKinds, ({ lifecycle }) => lifecycle);

/** All that there is to say about an entity of one kind. */
export type Explanation<K extends Kind = Kind> = {
  [One in BuiltInKind as One["name"]]: One["view"]["schema"]["Type"];
}[K];
