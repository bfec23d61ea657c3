import { type AnyStateMachine, and, assign, enqueueActions, not, stateIn } from "xstate";
import { limits } from "../../limits.ts";
import { handlingEveryResult, ignore, refuse, send } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";
import { announce } from "../errand/protocol.ts";
import { newLease } from "../lease/protocol.ts";
import { reuseKey } from "../lease/rules.ts";
import { newMonitor } from "../monitor/protocol.ts";
import { to, toEnsured } from "../protocols.ts";
import { describeFailure } from "../workspace/failure.ts";
import { chart, conclude, forgoExport } from "./chart.ts";
import { block, spendAttempt, stakeClaim } from "./claims.ts";
import { custody } from "./custody.ts";
import { finalizing } from "./finalizing.ts";
import { managed, stopping } from "./managed.ts";
import { cancelled, failed, hostRetired, noProgress, pastDeadline, succeeded, timedOut } from "./outcomes.ts";
import { newRun, type RunCalls } from "./protocol.ts";
import { placeOf, queued } from "./queued.ts";
import {
  endMessages,
  hasLetGo,
  mayFinalizeAgain,
  owesExport,
  saveDisposition,
  settleLeases,
  startMessages,
} from "./settlement.ts";

const acceptResult = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "report") return;
  const { digest, verdict, status, disposition } = event;
  enqueue.assign({
    result: { digest, verdict },
    outcome: status === "succeeded" ? succeeded : failed("reported_failure", "it reported a failure", "nothing"),
    ...(disposition === null ? {} : { exportDisposition: saveDisposition(disposition) }),
  });
  if (verdict !== "yielded") return;
  // The monitor refuses if there is nothing to yield to, and that refuses the result.
  const yielded = { type: "yield", run: context.id, agent: context.agent } as const;
  enqueue({ type: "send", params: toEnsured("monitor", newMonitor(context.task), yielded) });
});

/** A run that the host executes and reports on. */
const hosted = chart.createStateConfig({
  initial: "alive",
  after: { deadline: { target: "concluding", actions: conclude(pastDeadline) } },
  always: { guard: "hasResult", target: "concluding" },
  on: {
    cancel: { target: "concluding", actions: conclude(cancelled) },
    fail: {
      target: "concluding",
      actions: assign({
        outcome: ({ event }) => failed("host_failure", event.detail, event.permanent ? "nothing" : "retry"),
      }),
    },
  },
  states: {
    alive: {
      after: {
        heartbeat: {
          target: "#concluding",
          actions: conclude(timedOut("heartbeat_lost", "its host stopped sending heartbeats")),
        },
        progress: { target: "#concluding", actions: conclude(noProgress) },
      },
      on: {
        heartbeat: {
          target: "alive",
          reenter: true,
          actions: assign(({ context, event }) => ({
            progressAt: event.progress ? event.now : context.progressAt,
            session: event.session ?? context.session,
          })),
        },
        recover: { target: "classified", actions: stakeClaim },
      },
    },
    classified: {
      always: [
        { guard: { type: "claims", params: "blocked" }, target: "#concluding", actions: block },
        { target: "alive", actions: [spendAttempt, assign({ progressAt: ({ event }) => event.now })] },
      ],
    },
  },
});

const endWithHost = chart.assign({ outcome: ({ context }) => context.outcome ?? hostRetired });

const running = chart.createStateConfig({
  id: "running",
  initial: "starting",
  entry: [
    assign(({ event }) => ({ startedAt: event.now, progressAt: event.now })),
    send(({ context: { id, task, agent }, event }) =>
      announce(event, "onRunStarted", [id], { runId: id, taskId: task, agent }),
    ),
  ],
  on: {
    report: { guard: and([not("hasResult"), not("isInterrupted")]), actions: acceptResult },
    "host.retired": [
      { guard: and(["losesExport", "hasResult"]), target: "#terminal_failure", actions: forgoExport },
      { guard: "losesExport", target: ".concluding", actions: [forgoExport, endWithHost] },
      { target: ".concluding", actions: endWithHost },
    ],
  },
  states: {
    starting: { always: [{ guard: "isHosted", target: "hosted" }, { target: "managed" }] },
    hosted,
    managed,
    stopping,
    concluding: {
      id: "concluding",
      always: [{ guard: "hasResult", target: "#observed" }, { target: "#unreported" }],
    },
  },
});

/** A run ends once. When it comes back here after another export, only its status and its leases can change. */
const end = (committed: boolean) =>
  chart.enqueueActions(({ context, event, enqueue }) => {
    const { failure, result, outcome, id, task } = context;
    const gaveUp = !committed && result !== null;
    const ended = { ...context, status: gaveUp ? "failed" : (outcome?.status ?? "failed") } as const;
    enqueue.assign({ status: ended.status });
    if (context.status === null) enqueue({ type: "send", params: endMessages(ended, event) });
    if (hasLetGo(context)) enqueue({ type: "send", params: settleLeases(ended) });
    if (gaveUp && typeof failure === "object" && failure !== null) {
      const reason = `run ${id}'s workspace could not be exported: ${describeFailure(failure)}`;
      enqueue({ type: "send", params: to("task", task, { type: "block", run: id, reason }) });
    }
  });

const ended = chart.createStateConfig({
  initial: "unreported",
  on: {
    retry: {
      guard: and([
        not(stateIn({ custody: "verifying" })),
        ({ context, event }) => mayFinalizeAgain(context, event.disposition !== undefined),
      ]),
      target: "finalizing",
      actions: [
        assign(({ context, event }) => ({
          exported: context.workspace === null && context.exported,
          attempts: 0,
          ...(event.disposition ? { exportDisposition: saveDisposition(event.disposition) } : {}),
        })),
        send(({ context }) => (hasLetGo(context) ? settleLeases(context) : null)),
      ],
    },
    // An operator writes off an export that will never succeed, and the leases are settled as if it had.
    discard: {
      guard: ({ context }) => owesExport(context),
      actions: [
        assign(({ context }) => ({ exported: true, failure: context.decision === null ? context.failure : null })),
        send(({ context }) => (hasLetGo(context) ? settleLeases(context) : null)),
      ],
    },
    "host.retired": {
      guard: "losesExport",
      actions: [forgoExport, send(({ context }) => (hasLetGo(context) ? settleLeases(context) : null))],
    },
    cancel: { guard: ({ context }) => context.status === "cancelled", ...ignore },
  },
  states: {
    unreported: { id: "unreported", entry: end(false) },
    committed: { id: "committed", entry: end(true) },
    terminal_failure: { id: "terminal_failure", entry: end(false) },
  },
});

const register = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "register") return;
  const { lease: id, terms, ref, host } = event;
  const lease = {
    terms,
    host,
    holder: { run: context.id, agent: context.agent },
    reuseKey: reuseKey(terms, placeOf(context)),
  };
  const leases = [...context.leases, { id, ready: { ref, generation: 1 } }];
  enqueue.assign({ leases });
  enqueue({
    type: "send",
    params: toEnsured("lease", newLease({ id, workspacePath: null, ...lease }), { type: "register", ref, lease }),
  });
  if (hasLetGo(context)) enqueue({ type: "send", params: settleLeases({ ...context, leases }).slice(-1) });
});

const states = chart.createStateConfig({
  type: "parallel",
  states: {
    work: { initial: "new", states: { new: { on: { open: "queued" } }, queued, running, finalizing, ended } },
    custody,
  },
  on: {
    report: [
      { guard: ({ context, event }) => context.result?.digest === event.digest, ...ignore },
      {
        guard: "hasResult",
        actions: refuse("conflict", ({ context }) => `run ${context.id} already has a different result`),
      },
    ],
    recover: { guard: and(["isHosted", "hasResult"]), actions: stakeClaim },
    register: [
      { guard: ({ context, event }) => context.leases.some(({ id }) => id === event.lease), ...ignore },
      { guard: ({ context }) => context.leases.length < limits.leasesPerRunMax, actions: register },
      { actions: refuse("limit_exceeded", () => `a run may have at most ${limits.leasesPerRunMax} leases`) },
    ],
    succeed: {
      actions: enqueueActions(({ context, event: { wake }, enqueue }) => {
        const { reason, notes, attempt, startKey: key } = wake;
        const id = derivedId("run", context.id, key);
        const successor = newRun({
          ...context,
          id,
          key,
          spec: { ...context.spec, cause: wake.key },
          wake: { reason, notes, attempt },
          retryOf: null,
        });
        enqueue({ type: "copy", params: { kind: "run", name: "input", from: context.id, to: id } });
        enqueue({ type: "send", params: startMessages(successor, "queue") });
      }),
    },
    // A run that ended while its workspace was being bound must still let go of it.
    "workspace.bound": {
      actions: [
        assign({ workspace: ({ event }) => ({ id: event.workspace, path: null }) }),
        send(({ context, event }) =>
          context.released ? to("workspace", event.workspace, { type: "release", run: context.id }) : null,
        ),
      ],
    },
    // News that comes after the run has moved on.
    admit: ignore,
    disown: ignore,
    "host.retired": ignore,
    "workspace.*": ignore,
    "export.*": ignore,
    "lease.*": ignore,
    "handover.*": ignore,
  },
});

export const runMachine: AnyStateMachine = chart.createMachine({
  id: "run",
  context: ({ input }) => input,
  ...handlingEveryResult<RunCalls>()(states),
});
