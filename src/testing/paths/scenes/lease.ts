import { to, toEnsured, toNew } from "../../../machines/core/protocols.ts";
import {
  abandoned,
  type LeaseEvent,
  type LeaseTerms,
  newLease,
  nobody,
  type Policy,
  type Settlement,
} from "../../../machines/lease/protocol.ts";
import { newSweep } from "../../../machines/sweep/protocol.ts";
import { agent, crowded, minute, scarce, terms } from "../samples.ts";
import { find, type World } from "../world.ts";
import { type Command, facets, type Scene } from "./scene.ts";

const tell = (event: LeaseEvent) => to("lease", "l", event);
const leaseOf = (world: World) => find(world, "lease", "l")?.context;
const holder = { run: "a", agent };
const deed = (policy: Policy) => ({
  terms: terms(policy),
  reuseKey: policy === "ephemeral" ? null : "key",
  host: null,
  holder,
});
const fresh = (policy: Policy) => newLease({ id: "l", workspacePath: null, ...deed(policy) });

const settle =
  (changes: Partial<Settlement>, by: "holder" | "heir" = "holder"): Command =>
  (world) =>
    tell({
      type: "settle",
      run: leaseOf(world)?.[by]?.run ?? "stranger",
      settlement: {
        disposition: "stop_and_retain",
        outcome: "succeeded",
        unexported: false,
        exportFailed: false,
        unused: false,
        ...changes,
      },
      warm: null,
    });

const register = (world: World) =>
  toEnsured("lease", fresh("ephemeral"), {
    type: "register",
    ref: leaseOf(world)?.ref ?? "host's own",
    lease: deed("ephemeral"),
  });

const commands = {
  "settles to stop": settle({}),
  "settles to destroy": settle({ disposition: "destroy" }),
  "settles unexported": settle({ unexported: true }),
  retry: tell({ type: "retry" }),
  discard: tell({ type: "discard" }),
  "is written off": tell({ type: "write_off", left: {} }),
  "its host is retired": tell({ type: "host.retired", left: {} }),
  "loses its agent": tell({ type: "agent.lost" }),
  "its run is held": (world: World) =>
    tell({ type: "hold", run: leaseOf(world)?.holder.run ?? "", quietAt: world.now + minute }),
};

const about = {
  kind: "lease",
  id: "l",
  facets: facets("lease", ({ settlement, heir, quietAt, reuseKey, discarded, mayResumeUntil }, { now }) => [
    [settlement?.disposition, settlement?.unexported, discarded],
    [heir !== null, (quietAt ?? 0) > now, (mayResumeUntil ?? 0) > now, reuseKey],
  ]),
} as const;

const restart = (world: World) =>
  tell({ type: "restart", run: holder.run, generation: leaseOf(world)?.generation ?? 0 });

const inLine = (name: string, event: LeaseEvent): Scene => ({
  ...about,
  name,
  gated: true,
  opening: toNew("lease", { ...fresh("ephemeral"), terms: scarce, holder: { ...holder, agent: crowded } }, event),
  commands: { retry: commands.retry, discard: commands.discard, "settles to destroy": commands["settles to destroy"] },
});

const forPool = (name: string, pooled: LeaseTerms): Scene => ({
  ...about,
  name,
  gated: true,
  opening: toNew("lease", { ...fresh("ephemeral"), terms: pooled, holder: nobody, pool: "p" }, { type: "open" }),
  commands: {
    "is drawn": tell({ type: "drawn" }),
    "gives way": tell({ type: "give_way" }),
    "its pool is removed": tell({ type: "settle", run: nobody.run, settlement: abandoned, warm: null }),
    discard: commands.discard,
    "is written off": commands["is written off"],
    "its host is retired": commands["its host is retired"],
  },
});

export const leaseScenes: readonly Scene[] = [
  {
    ...about,
    name: "a reusable lease",
    opening: toNew("lease", fresh("reuse_by_environment"), { type: "open" }),
    commands: {
      ...commands,
      register,
      "settles to stay warm": settle({ disposition: "keep_running" }),
      "its heir gives up": settle({}, "heir"),
      "gives way": tell({ type: "give_way" }),
      take: (world) =>
        tell({
          type: "take",
          holder: { run: `heir${leaseOf(world)?.generation}`, agent },
          terms: terms("reuse_by_environment"),
        }),
    },
  },
  {
    ...about,
    name: "a lease that is restarted",
    opening: toNew("lease", fresh("ephemeral"), { type: "open" }),
    commands: {
      restart,
      "a stale restart": tell({ type: "restart", run: holder.run, generation: 0 }),
      "another run's restart": tell({ type: "restart", run: "stranger", generation: 1 }),
      "settles unexported": commands["settles unexported"],
      "settles to destroy": commands["settles to destroy"],
      discard: commands.discard,
    },
  },
  { ...about, name: "a registered lease", opening: register, commands },
  inLine("a lease in line for capacity", { type: "open" }),
  inLine("a lease that inherits a spare", { type: "inherit", spare: { ref: "spare.box", host: null } }),
  forPool("a pool's lease", terms("ephemeral")),
  forPool("a pool's lease in line for capacity", scarce),
  {
    ...about,
    name: "a lease that is restarted under a limit",
    gated: true,
    opening: toNew("lease", fresh("ephemeral"), { type: "open" }),
    commands: {
      restart,
      "settles unexported": commands["settles unexported"],
      "settles to destroy": commands["settles to destroy"],
    },
  },
];

const sweep = (now: number, twins: readonly string[]) =>
  newSweep({ id: "l", lease: "l", driver: "fake", host: null, generation: 1, lookAt: now + minute, twins });
const sweeping = {
  kind: "sweep",
  id: "l",
  commands: {
    retry: to("sweep", "l", { type: "retry" }),
    open: to("sweep", "l", { type: "open" }),
    "is written off": to("sweep", "l", { type: "write_off", left: {} }),
    "its host is retired": to("sweep", "l", { type: "host.retired", left: {} }),
  },
  facets: () => null,
} as const;

export const sweepScenes: readonly Scene[] = [
  { ...sweeping, name: "a search for twins", opening: ({ now }) => toNew("sweep", sweep(now, []), { type: "open" }) },
  { ...sweeping, name: "an orphan", opening: ({ now }) => toNew("sweep", sweep(now, ["orphan"]), { type: "open" }) },
];
