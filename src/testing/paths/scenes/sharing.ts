import { to, toEnsured } from "../../../machines/core/protocols.ts";
import { erasureId, newErasure } from "../../../machines/erasure/protocol.ts";
import { noTerms, type Terms } from "../../../machines/limit/protocol.ts";
import { newPool, type PoolTerms } from "../../../machines/pool/protocol.ts";
import { host, hour } from "../samples.ts";
import { find, type World } from "../world.ts";
import { facets, type Scene } from "./scene.ts";

const setLimit = (terms: Terms) =>
  toEnsured("limit", { id: "tenant", scope: "tenant", name: null, ...noTerms }, { type: "set", terms });

export const limitScenes: readonly Scene[] = [
  {
    name: "a limit",
    kind: "limit",
    id: "tenant",
    opening: setLimit({ ...noTerms, running: 1 }),
    commands: { clear: setLimit(noTerms) },
    facets: () => null,
  },
];

const poolTerms: PoolTerms = { driver: "fake", spec: {}, size: 1, maxAgeMs: hour };
const setPool = toEnsured("pool", newPool("p", poolTerms), { type: "set", terms: poolTerms });

function itsLease(world: World): string {
  const { ready = [], coming = [] } = find(world, "pool", "p")?.context ?? {};
  return [...ready, ...coming][0] ?? "stranger";
}

export const poolScenes: readonly Scene[] = [
  {
    name: "a pool",
    kind: "pool",
    id: "p",
    opening: setPool,
    commands: {
      set: setPool,
      remove: to("pool", "p", { type: "remove" }),
      retry: to("pool", "p", { type: "retry" }),
      "a spare is ready": (world) => to("pool", "p", { type: "spare.ready", lease: itsLease(world) }),
      "a spare is drawn": (world) => to("pool", "p", { type: "spare.gone", lease: itsLease(world), failure: null }),
      "a spare cannot be made": (world) =>
        to("pool", "p", { type: "spare.gone", lease: itsLease(world), failure: "image_missing" }),
    },
    facets: facets("pool", ({ ready, coming }) => [ready.length, coming.length]),
  },
];

const [tenant, id] = ["leaver", erasureId("leaver")];
const open = toEnsured("erasure", newErasure(tenant), { type: "open", tenant });

export const erasureScenes: readonly Scene[] = [
  {
    name: "an erasure",
    kind: "erasure",
    id,
    opening: open,
    commands: {
      open,
      retry: to("erasure", id, { type: "retry" }),
      discard: to("erasure", id, { type: "discard" }),
      "its host is retired": to("erasure", id, { type: "host.retired", host }),
    },
    facets: () => null,
  },
];
