import { limits } from "../../../limits.ts";
import { toNew } from "../../../machines/core/protocols.ts";
import type { WarmAgent } from "../../../machines/lease/protocol.ts";
import type { RunSpec } from "../../../machines/run/protocol.ts";
import { newRun } from "../../../machines/run/protocol.ts";
import { agent, host, runSpec, setup, terms, warmAgent } from "../samples.ts";
import { find, type World } from "../world.ts";
import { admit, cancel, firstLease, hold, open, report, resolve, retry, source, tell } from "./run-commands.ts";
import { facets, type Scene } from "./scene.ts";

const leases = [{ ...terms("ephemeral"), driver: "remote" }];
const opened = (spec: Partial<RunSpec>) => [open({ execution: "acp", leases, ...spec }), admit];
const bound = tell({ type: "workspace.bound", workspace: "w" });
const inSandbox = {
  type: "workspace.ready",
  path: null,
  host: null,
  inSandbox: { home: null, isSetUp: false },
} as const;

const leaseReady = (warm: WarmAgent | null) => (world: World) =>
  tell({ type: "lease.ready", lease: firstLease(world), ref: "box", host: null, generation: 1, warm, remote: true });

/** A lease answers a restart only when it has been asked for one. */
const isRestarting = (world: World) => JSON.stringify(find(world, "run", "r")?.state).includes("restarting");
const commands = (warm: WarmAgent | null = null) => ({
  "its lease is ready": (world: World) =>
    isRestarting(world) || find(world, "run", "r")?.context.leases[0]?.ready === null ? leaseReady(warm)(world) : [],
  "its lease is gone": (world: World) =>
    isRestarting(world) ? tell({ type: "lease.refused", lease: firstLease(world), stateLost: true }) : [],
  cancel,
  retry,
  resolve,
});

const about = {
  kind: "run",
  id: "r",
  facets: facets("run", ({ trouble, runner, wasStopped, checkout, result, exported, outcome }, world) => {
    const isAdrift = JSON.stringify(find(world, "run", "r")?.state).includes("adrift");
    return [
      isAdrift && trouble?.during,
      runner !== null,
      wasStopped,
      checkout !== undefined,
      result !== null,
      exported,
      outcome !== null,
    ];
  }),
} as const;

const warm = { ...warmAgent, host: null };
const sandboxed = { source: { ...source, checkout: "sandbox" } } as const;

/** Runs that execute in a remote sandbox. */
export const remoteScenes: readonly Scene[] = [
  { ...about, name: "a remote run", opening: opened({}), commands: commands() },
  {
    ...about,
    name: "a remote run that finds another's agent",
    opening: opened({}),
    commands: commands({ ...warm, toolContract: "other tools" }),
  },
  {
    ...about,
    name: "a remote run that takes an agent over",
    partner: "handover",
    opening: opened({}),
    commands: { "its lease is ready": commands(warm)["its lease is ready"] },
    facets: (_, world) => find(world, "handover", "r")?.state,
  },
  {
    ...about,
    name: "a run that is held in its sandbox",
    opening: opened({}),
    commands: { "its lease is ready": commands()["its lease is ready"], hold, cancel, resolve },
    facets: facets("run", ({ runner }) => runner !== null),
  },
  {
    ...about,
    name: "a run whose checkout is in its sandbox",
    opening: [...opened({ ...sandboxed, execution: "hosted" }), bound, tell({ ...inSandbox, setup })],
    commands: { ...commands(), report: report("done"), discard: tell({ type: "discard" }) },
  },
  {
    ...about,
    name: "a run whose checkout in its sandbox needs no set-up",
    opening: [...opened({ ...sandboxed, execution: "hosted" }), bound, tell(inSandbox)],
    commands: { "its lease is ready": commands()["its lease is ready"], disown: tell({ type: "disown" }) },
  },
  {
    ...about,
    name: "a remote run whose sandbox has chattered",
    opening: [
      toNew(
        "run",
        {
          ...newRun({ id: "r", task: "t", agent, key: null, spec: runSpec({ execution: "acp", leases }) }),
          chatter: limits.chatterMax,
        },
        { type: "open" },
      ),
      admit,
    ],
    commands: { "its lease is ready": commands()["its lease is ready"] },
    facets: facets("run", ({ outcome }) => outcome?.reason === "sandbox_misbehaved"),
  },
  {
    ...about,
    name: "a remote run whose checkout is on a node",
    opening: opened({ source: { id: source.id, branch: null } }),
    commands: {
      "its workspace is ready": [bound, tell({ type: "workspace.ready", path: "/checkout", host })],
      "its lease is ready": commands()["its lease is ready"],
    },
  },
];
