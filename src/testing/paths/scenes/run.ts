import { limits } from "../../../limits.ts";
import { to, toEnsured, toNew } from "../../../machines/core/protocols.ts";
import { newHandover } from "../../../machines/handover/protocol.ts";
import type { WarmAgent } from "../../../machines/lease/protocol.ts";
import { newMonitor } from "../../../machines/monitor/protocol.ts";
import { type RunSpec } from "../../../machines/run/protocol.ts";
import type { Liveness } from "../../../machines/run/runner.ts";
import { workspaceFailure } from "../../../machines/workspace/failure.ts";
import { agent, host, hour, minute, schedule, setup, terms, wake, warmAgent } from "../samples.ts";
import { find } from "../world.ts";
import {
  about,
  admit,
  cancel,
  firstLease,
  hold,
  leaseReady,
  open,
  report,
  resolve,
  retired,
  retry,
  source,
  tell,
} from "./run-commands.ts";
import { facets, type Scene } from "./scene.ts";

const register = (ref: string) => tell({ type: "register", lease: ref, terms: terms("ephemeral"), ref, host: null });
const recover = (runner: Liveness) =>
  tell({
    type: "recover",
    evidence: { runner, processes: runner, started: true, checkpoint: null, exit: null },
    standing: "current",
    restart: "crash",
    tenant: "default",
    owner: "node",
  });

const [bound, ready] = [
  tell({ type: "workspace.bound", workspace: "w" }),
  tell({ type: "workspace.ready", path: null, host: null }),
];
const askForMonitor = tell({ type: "monitor.ask", task: "t", serviceName: null });
const taskView = { status: "in_progress", assignee: agent, mode: "standard", owner: "r" } as const;

const managed = (name: string, warm: WarmAgent | null, spec: Partial<RunSpec>): Scene => ({
  ...about,
  name,
  opening: [open({ execution: "acp", leases: [terms("ephemeral")], ...spec }), admit],
  commands: {
    "its lease is ready": leaseReady(warm),
    report: report("done"),
    cancel,
    resolve,
    retry,
    "its host is retired": retired(false),
    hold,
  },
});

export const runScenes: readonly Scene[] = [
  {
    ...about,
    name: "a retry that waits for all it needs",
    opening: open({ source, leases: [terms("reuse_by_environment")] }, "earlier"),
    commands: {
      admit,
      cancel,
      "its host is retired": retired(true),
      disown: tell({ type: "disown" }),
      "its workspace is ready": [bound, ready],
      "its workspace fails": tell({ type: "workspace.failed", failure: workspaceFailure("timeout") }),
      "its workspace is full": tell({ type: "workspace.full" }),
      "its lease is ready": leaseReady(null),
      "its lease refuses": (world) => tell({ type: "lease.refused", lease: firstLease(world), stateLost: true }),
      "its lease fails": tell({ type: "lease.failed", reason: "unauthorized" }),
      "asks for a monitor": askForMonitor,
      "stale news of an export": tell({ type: "export.done" }),
      "stale news of a handover": tell({ type: "handover.stranded" }),
    },
  },
  {
    ...about,
    name: "a hosted run",
    opening: [open({ heartbeatMs: 10 * minute }), admit],
    commands: {
      cancel,
      resolve,
      report: report("done"),
      "another report": report("blocked"),
      heartbeat: tell({ type: "heartbeat", progress: true, session: null }),
      fail: tell({ type: "fail", detail: "it broke", permanent: false }),
      hold,
      "is held late": tell({ type: "hold", reason: "it may be alive", recall: { quietAt: 0 } }),
      "found alive": recover("alive"),
      "found dead": recover("dead"),
      "a successor is woken": tell({ type: "succeed", wake }),
      "asks for a monitor": askForMonitor,
    },
  },
  { ...about, name: "a run with a deadline", opening: [open({ deadlineMs: hour }), admit], commands: {} },
  { ...about, name: "a run that must make progress", opening: [open({ noProgressMs: hour }), admit], commands: {} },
  {
    ...about,
    name: "a run with every lease that it may have",
    opening: [
      open({}),
      admit,
      ...Array.from({ length: limits.leasesPerRunMax }, (_, index) => register(`own${index}`)),
    ],
    commands: { "one again": register("own0"), "one more": register("more") },
  },
  {
    ...about,
    name: "a run that is finalized",
    hooked: true,
    opening: ({ now }) => [
      open({ source }),
      admit,
      bound,
      ready,
      toEnsured("monitor", newMonitor("t"), { type: "set", schedule: schedule(now, { run: "r" }), task: taskView }),
    ],
    commands: {
      cancel,
      retry,
      report: report("done"),
      yield: report("yielded"),
      "its monitor fires": to("monitor", "t", { type: "trigger" }),
      discard: tell({ type: "discard" }),
      "its host is retired": retired(true),
      "its workspace is written off": tell({ type: "export.failed", failure: "workspace_lost" }),
      "its export succeeds": tell({ type: "export.done" }),
      "its export times out": tell({ type: "export.failed", failure: workspaceFailure("timeout") }),
      "its export is denied": tell({ type: "export.failed", failure: workspaceFailure("unavailable") }),
    },
  },
  {
    ...about,
    name: "a managed run in a workspace",
    opening: [open({ execution: "acp", source, leases: [terms("ephemeral")] }), admit, bound, ready],
    commands: { "its lease is ready": leaseReady(null), report: report("done"), "its host is retired": retired(true) },
  },
  {
    ...about,
    name: "a run that sets its checkout up",
    opening: [open({ source }), admit, bound, tell({ type: "workspace.ready", path: "/checkout", host, setup })],
    commands: { cancel, retry, resolve, disown: tell({ type: "disown" }), "its host is retired": retired(true) },
    facets: facets("run", ({ outcome, runner }) => [outcome?.status, runner !== null]),
  },
  managed("a managed run", null, { deadlineMs: hour }),
  {
    ...managed("a run whose agent asks", null, {}),
    commands: {
      "its lease is ready": leaseReady(null),
      approve: tell({ type: "approve" }),
      deny: tell({ type: "deny" }),
    },
    facets: facets("run", ({ approval, session }) => [approval?.answer, session]),
  },
  managed("a run that finds another's agent", { ...warmAgent, toolContract: "other tools" }, {}),
  {
    ...managed("a run that takes an agent over", warmAgent, {}),
    partner: "handover",
    facets: (_, world) => find(world, "handover", "r")?.state,
  },
];

const handover = newHandover(host, warmAgent, { ...warmAgent.identity, run: "r", turn: 2 });

export const handoverScenes: readonly Scene[] = [
  {
    name: "a handover",
    kind: "handover",
    id: "r",
    opening: toNew("handover", handover, { type: "open" }),
    commands: {
      abort: to("handover", "r", { type: "abort" }),
      recover: to("handover", "r", { type: "recover", claim: null }),
    },
    facets: () => null,
  },
];
