import { lifecycles } from "../../kinds/index.ts";
import type { Result, Starting } from "../../machines/core/chart.ts";
import type { AnyEvent, Entity } from "../../machines/core/entity.ts";
import type { Kind, Protocols } from "../../machines/core/protocols.ts";
import { accepts } from "../../machines/core/step.ts";
import { handoverId } from "../../machines/handover/agreement.ts";
import type { RunCalls } from "../../machines/run/calls.ts";
import { standingOf } from "../../machines/run/recovery.ts";
import type { Evidence } from "../../machines/run/runner.ts";
import type { TroubleReason } from "../../machines/run/sandbox.ts";
import { Sandbox } from "../../machines/run/sandbox.ts";
import { workspaceFailure } from "../../machines/workspace/failure.ts";
import type { WorkspaceCalls } from "../../machines/workspace/protocol.ts";
import { agreement, claimTtlMs, crowded, driverTimeoutMs, exit, host, merged, runner } from "./samples.ts";
import { all, find, type World } from "./world.ts";

interface Situation {
  readonly world: World;
  readonly id: string;
  /** An earlier attempt at the call was cut short. */
  readonly doubted: boolean;
}

type Calls<K extends Kind> = Protocols[K]["calls"];
/** A call's result, or the machine's own objection to its starting. */
type Outcome<Call extends AnyCall> = Result<Call> | ({ type: "starting" } & Omit<Starting, "type">);
type AnyCall = { params: { lane: string }; results: Record<string, object> };
type Outcomes<Call> = Call extends AnyCall
  ? (params: Call["params"], situation: Situation) => { succeeds: Outcome<Call> } & Record<string, Outcome<Call>>
  : never;

const done = { type: "done" } as const;
const gone = { type: "gone" } as const;
const doubt = ({ world, doubted }: Situation) => ({
  quietAt: doubted ? world.now + driverTimeoutMs + claimTtlMs : null,
});
const lostReply = (situation: Situation) =>
  ({ type: "failed", reason: "outcome_unknown", ...doubt({ ...situation, doubted: true }) }) as const;
const change = (_: unknown, situation: Situation) => ({
  succeeds: { ...done, ...doubt(situation) },
  "finds it gone": gone,
  "loses its reply": lostReply(situation),
});
const unanswered = { type: "failed", failure: workspaceFailure("provider") } as const;
const denied = { type: "failed", failure: workspaceFailure("provider", "credential_unavailable") } as const;
const assessed = (dirty: boolean) => ({
  ...done,
  assessment: { inspection: { ...merged, dirty }, pullRequest: null, hinted: false },
});
const proved = <Done>(succeeds: Done) => ({
  succeeds,
  "finds it gone": gone,
  "finds its claim expired": { type: "refused", check: "claim_expired", alive: false } as const,
  "finds the record changed": { type: "refused", check: "journal_changed", alive: false } as const,
});

/** What any call to a remote sandbox can meet. */
const adrift = (sandbox: Sandbox | undefined): Record<string, { type: "adrift"; reason: TroubleReason }> =>
  sandbox === undefined
    ? {}
    : {
        "cannot reach its sandbox": { type: "adrift", reason: "unreachable" },
        "finds its sandbox stopped": { type: "adrift", reason: "stopped" },
        "finds its sandbox gone": { type: "adrift", reason: "gone" },
        "finds no Node in its sandbox": { type: "adrift", reason: "node_missing" },
      };

const awaitTurn: Outcomes<RunCalls["awaitTurn"]> = ({ leases }, { world }) => {
  const filedUnder = (key: string | null = null) =>
    all(world, "lease").find((lease) => key !== null && world.machines.lease?.lookup?.(lease) === key);
  const spare = { ref: "spare.box", host: null };
  return {
    succeeds: {
      ...done,
      found: leases.map((want) => filedUnder(want?.reuseKey)?.id ?? (want?.spareKey ? spare : null)),
      host: null,
    },
  };
};

const unsettled = { type: "pending", left: [{ kind: "run", count: 1, isStuck: false }] } as const;

const examine: Outcomes<RunCalls["examine"]> = ({ task, agent, mode, restart, sandbox }, { world, id }) => {
  const owner = find(world, "task", task);
  const standing = owner ? standingOf(owner.context, agent, mode) : "current";
  const checkpoint = {
    tenant: "default",
    agent,
    task,
    run: id,
    session: "session",
    resumable: true,
    failed: false,
    processes: [],
  };
  const finding = (changes: Partial<Evidence>) => {
    const evidence = { runner: "dead", processes: "dead", started: true, checkpoint, exit: null, ...changes } as const;
    return { ...done, evidence, standing, restart, tenant: "default", owner: "node" };
  };
  return {
    succeeds: finding({}),
    "finds it alive": finding({ runner: "alive", processes: "alive" }),
    "finds orphans": finding({ processes: "alive" }),
    "finds nothing begun": finding({ started: false, checkpoint: null }),
    "finds an exit record": finding({ exit: exit() }),
    ...adrift(sandbox),
  };
};

const prepare: Outcomes<WorkspaceCalls["prepare"]> = (params, { world, id, doubted }) => {
  const starting = { type: "starting", params, interrupted: doubted ? "crash" : null } as const;
  const workspace = find(world, "workspace", id) as Entity;
  const isCalledOff = accepts(lifecycles.workspace, workspace, { ...starting, type: "prepare.starting" }, world);
  const storage = { binding: merged.binding, branch: "work", baseCommit: "base" };
  const answered = {
    succeeds: { ...done, storage, host: null },
    "loses its reply": { ...unanswered, doubted: true, host: null },
    "is denied": { ...denied, doubted, host: null },
  };
  return isCalledOff ? { succeeds: starting } : answered;
};

/** For every effect, the ways in which it can turn out. A kind that is here must have all its effects. */
const outcomes: { readonly [K in Kind]?: { readonly [C in keyof Calls<K>]: Outcomes<Calls<K>[C]> } } = {
  lease: {
    awaitTurn,
    awaitRoom: () => ({ succeeds: done }),
    acquire: ({ driver, agent }, situation) => ({
      succeeds: {
        ...done,
        ref: `${situation.id}.box`,
        host: null,
        ...(driver === "remote" && { remote: true as const }),
        ...doubt(situation),
      },
      "loses its reply": { ...lostReply(situation), host: null },
      "is denied": { type: "failed", reason: "unauthorized", host: null, ...doubt(situation) },
      ...(agent === crowded && {
        "finds no room": { type: "failed", reason: "capacity", host: null, ...doubt(situation) },
      }),
    }),
    resume: (params, situation) => ({
      ...change(params, situation),
      "finds its workspace moved": { type: "failed", reason: "workspace_moved", ...doubt(situation) },
      ...(params.agent === crowded && {
        "finds no room": { type: "failed", reason: "capacity", ...doubt(situation) },
      }),
    }),
    stop: change,
    destroy: (_, situation) => ({ succeeds: done, "loses its reply": lostReply(situation) }),
  },
  sweep: {
    list: () => ({
      succeeds: { ...done, refs: [] },
      "finds a twin": { ...done, refs: ["twin"] },
      "is denied": { type: "failed", reason: "unauthorized" },
    }),
    destroy: () => ({ succeeds: done, "loses its reply": { type: "failed", reason: "outcome_unknown" } }),
  },
  workspace: {
    prepare,
    finalize: () => ({ succeeds: { ...done, head: "base" }, "loses its reply": unanswered, "is denied": denied }),
    assess: () => ({ succeeds: assessed(false), "finds work": assessed(true), "loses its reply": unanswered }),
    reclaim: () => ({ succeeds: { ...done, bytes: 1 }, "loses its reply": unanswered }),
    approve: () => ({ succeeds: { type: "granted" }, "is denied": { type: "refused" } }),
    remove: ({ removal }) => ({
      succeeds: removal === null ? { type: "unsound" } : { ...done, evidence: removal },
      "loses its reply": unanswered,
      ...(removal?.discard ? {} : { "finds work": { type: "kept", risks: [] }, "is unsound": { type: "unsound" } }),
    }),
  },
  erasure: {
    settle: () => ({ succeeds: { ...done, hosts: [host] }, "finds something left": unsettled }),
    wipe: () => ({ succeeds: done }),
    purge: () => ({ succeeds: done, "finds something left": unsettled }),
  },
  errand: { perform: () => ({ succeeds: done, "loses its reply": { type: "failed" } }) },
  run: {
    awaitTurn,
    locate: ({ driver }) => ({ succeeds: { ...done, checkout: driver === "remote" ? "sandbox" : "node" } }),
    reach: ({ sandbox }) => ({ succeeds: done, ...adrift(sandbox) }),
    checkOut: ({ sandbox, keep }) => ({
      succeeds: { ...done, path: "/checkout", branch: "work", baseCommit: "base", isNew: !keep, notes: [] },
      "loses its reply": unanswered,
      "is denied": denied,
      ...adrift(sandbox),
    }),
    save: ({ sandbox }) => ({
      succeeds: { ...done, head: "base", branch: "work" },
      "loses its reply": { ...unanswered, risks: [] },
      "is denied": { ...denied, risks: [] },
      ...adrift(sandbox),
    }),
    spawn: ({ identity, sandbox }) => ({
      succeeds: { ...done, runner: runner(identity.runner), host: sandbox ? null : host },
      ...adrift(sandbox),
      fails: { type: "failed" },
    }),
    setUp: ({ sandbox }) => ({
      succeeds: { type: "exited", exit: exit(), lastLines: "" },
      ...adrift(sandbox),
      "sees it fail": { type: "exited", exit: exit({ code: 1 }), lastLines: "not found" },
      "loses the runner": { type: "lost", started: true },
      "cannot reach the engine": { type: "unreachable", reason: "unavailable" },
      fails: { type: "failed", reason: "secret_missing", detail: "a secret is not set", permanent: true },
    }),
    watch: ({ session, keepWarm, sandbox }) => ({
      succeeds:
        session === null
          ? { type: "checkpoint", session: "session" }
          : { type: "exited", exit: exit({ warm: keepWarm }), checkpoint: null },
      ...adrift(sandbox),
      "sees it ask": { type: "asked", id: "request", title: "Edit a file", tool: "edit" },
      "sees it stop asking": { type: "withdrawn" },
      "sees it fail": { type: "exited", exit: exit({ code: 1 }), checkpoint: null },
      "sees survivors": { type: "exited", exit: exit({ survivors: [1001] }), checkpoint: null },
      "loses the runner": { type: "lost" },
      "is taken over": { type: "starting", params: null, interrupted: "crash" },
      "hears nothing": { type: "unresponsive" },
      "cannot reach the engine": { type: "unreachable", reason: "unavailable" },
      fails: { type: "failed", reason: "secret_missing", detail: "a secret is not set", permanent: true },
    }),
    examine,
    setAside: ({ sandbox }) => ({ succeeds: done, ...adrift(sandbox) }),
    terminate: ({ sandbox }) => ({
      succeeds: { ...done, survivors: [] },
      "leaves survivors": { ...done, survivors: [1001] },
      ...adrift(sandbox),
    }),
    arbitrate: ({ proposed }) => ({ succeeds: { ...done, status: proposed }, "loses its reply": { type: "failed" } }),
  },
  handover: {
    attach: () => ({
      succeeds: { ...done, receipt: agreement },
      "finds it gone": gone,
      "finds the record damaged": { type: "refused", check: "journal_unreadable", alive: false },
    }),
    activate: () => ({ succeeds: done, "finds it gone": gone }),
    confirm: () => ({
      succeeds: { ...done, handoverId: handoverId(agreement) },
      "gives another id": { ...done, handoverId: "another" },
      "finds it gone": gone,
    }),
    route: () => proved({ ...done, journalDigest: "journal" }),
    bootstrap: () => proved(done),
    spawn: ({ handover }) => proved({ ...done, runner: handover.runner }),
    authenticate: () => proved(done),
  },
};

type AnyOutcomes = Record<string, (params: unknown, situation: Situation) => Record<string, AnyEvent>>;

/** The events that could answer an entity's call, by the name of the outcome. The first is `succeeds`. */
export function outcomesOf(
  world: World,
  { kind, id, pending: { call } }: Entity,
  doubted = false,
): [string, AnyEvent][] {
  if (call === null) return [];
  const results =
    (outcomes[kind as Kind] as AnyOutcomes | undefined)?.[call.type]?.(call.params, { world, id, doubted }) ?? {};
  return Object.entries(results).map(([name, result]) => [name, { ...result, type: `${call.type}.${result.type}` }]);
}
