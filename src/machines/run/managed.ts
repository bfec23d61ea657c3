import { assign, not } from "xstate";
import { send } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";
import { lane, needs } from "../core/lanes.ts";
import { newHandover } from "../handover/protocol.ts";
import { to, toNew } from "../protocols.ts";
import { chart, conclude, deadlineAt } from "./chart.ts";
import { block, spendAttempt, stakeClaim } from "./claims.ts";
import {
  cancelled,
  failed,
  isResult,
  noProgress,
  outcomeOf,
  pastDeadline,
  runnerFailed,
  survivorsHold,
} from "./outcomes.ts";
import type { Outcome, RunCalls, RunContext } from "./protocol.ts";
import type { LocalIdentity } from "./runner.ts";
import { savedDisposition, scopeOf } from "./settlement.ts";

export function atRunner({ host, runner }: RunContext): RunCalls["setAside"]["params"] {
  return { lane: lane(needs.runner, host), runner };
}

function identityOf({ id, agent, task, turn, runner, leases }: RunContext): LocalIdentity {
  return { agent, task, run: id, turn, runner: runner?.id ?? derivedId("runner", id), lease: leases[0]?.id ?? "" };
}

/** A session passes only to the same agent and task, in the same workspace, with the same command and tools. */
function mayTakeOver(context: RunContext): boolean {
  const { warm, agent, task, spec } = context;
  const sameWork = warm?.identity.agent === agent && warm.identity.task === task && warm.scope === scopeOf(context);
  // An agent whose checkout was rebuilt is still in the directory that is gone.
  return spec.execution === "acp" && sameWork && !context.checkoutRebuilt && warm.toolContract === spec.toolContract;
}

function watchParams(context: RunContext): RunCalls["watch"]["params"] {
  const { host, runner, session, spec, leases, workspace, wake, stateLost, checkoutRebuilt } = context;
  const [terms] = spec.leases;
  return {
    lane: lane(needs.watch, host),
    runner,
    session,
    wake,
    stateLost,
    checkoutRebuilt,
    identity: identityOf(context),
    resource: { driver: terms?.driver ?? "", ref: "", generation: 0, ...leases[0]?.ready },
    cwd: workspace?.path ?? null,
    deadlineAt: deadlineAt(context),
    noProgressMs: spec.noProgressMs,
    warmMs: terms?.warmMs ?? null,
    keepWarm: savedDisposition(context) === "keep_running",
  };
}

const recordExit = chart.assign(({ context, event }) => {
  const { exit, checkpoint } =
    event.type === "examine.done" ? event.evidence : event.type === "watch.exited" ? event : {};
  if (!exit) return {};
  const ended = outcomeOf(exit);
  return {
    exit,
    session: checkpoint?.session ?? context.session,
    // What an agent reported stands, however its turn then ended. A plain command's exit code still decides the run.
    outcome: context.result !== null && context.spec.execution === "acp" ? context.outcome : ended,
    result: context.result ?? (isResult(exit) ? { digest: "exit", verdict: null } : null),
    hold: survivorsHold(exit.survivors) ?? context.hold,
  };
});

const tellHandover = (type: "recover" | "abort") =>
  chart.enqueueActions(({ context: { id, claim }, enqueue }) =>
    enqueue({ type: "send", params: to("handover", id, type === "recover" ? { type, claim } : { type }) }),
  );

/** Taking a warm agent over. Until the handover reports that it is done, no turn is begun. */
const handingOver = chart.createStateConfig({
  initial: "waiting",
  entry: [
    assign(({ context: { warm } }) => ({
      runner: warm?.runner,
      session: warm?.session,
      turn: (warm?.identity.turn ?? 0) + 1,
    })),
    send(
      ({ context }) =>
        context.warm &&
        toNew("handover", newHandover(context.host, context.warm, identityOf(context)), { type: "open" }),
    ),
  ],
  exit: tellHandover("abort"),
  states: {
    waiting: {
      on: {
        "handover.done": { target: "#watching", actions: assign({ runner: ({ event }) => event.runner }) },
        "handover.abandoned": { target: "#evicting", actions: assign({ runner: null, session: null, turn: 1 }) },
        "handover.stranded": "examining",
        "handover.refused": {
          target: "#concluding",
          actions: assign(({ context, event: { reason, check, alive } }) => ({
            hold: alive ? "its processes may still be alive" : context.hold,
            outcome: failed(
              reason,
              `its handover cannot be recovered (${check}); check its work, then start a new run`,
              "block",
            ),
          })),
        },
      },
    },
    examining: {
      entry: {
        type: "examine",
        params: ({ context }) => ({
          ...atRunner(context),
          task: context.task,
          agent: context.agent,
          mode: context.mode,
          restart: "runner_lost",
        }),
      },
      on: { "examine.done": { target: "classified", actions: stakeClaim } },
    },
    classified: {
      always: [
        { guard: { type: "claims", params: "blocked" }, target: "#concluding", actions: block },
        { target: "waiting", actions: [spendAttempt, tellHandover("recover")] },
      ],
    },
  },
});

const recordRunner = chart.assign(({ event }) =>
  event.type === "spawn.done" ? { runner: event.runner, host: event.host } : {},
);

/** A spawn is seen through, or the runner that it makes would be known to no row. A second cancel does not wait. */
const interruptWith = (outcome: Outcome) =>
  [
    { guard: "isSpawning", actions: conclude(outcome) },
    { target: "stopping", actions: conclude(outcome) },
  ] as const;

/** A run that our runner executes. */
export const managed = chart.createStateConfig({
  initial: "placing",
  after: { deadline: interruptWith(pastDeadline) },
  on: { cancel: interruptWith(cancelled) },
  states: {
    placing: {
      always: [
        { guard: ({ context }) => mayTakeOver(context), target: "handing_over" },
        { guard: ({ context }) => context.warm !== null, target: "evicting" },
        { target: "spawning" },
      ],
    },
    handing_over: handingOver,
    evicting: {
      id: "evicting",
      entry: {
        type: "terminate",
        params: ({ context }) => ({
          ...atRunner(context),
          runner: context.warm?.runner ?? null,
          run: context.warm?.identity.run ?? "",
        }),
      },
      on: {
        "terminate.done": [
          {
            guard: ({ event }) => event.survivors.length > 0,
            target: "#concluding",
            actions: assign(({ event }) => ({
              outcome: failed(
                "processes_alive",
                "the agent that an earlier run left in its lease could not be ended",
                "block",
              ),
              hold: survivorsHold(event.survivors),
            })),
          },
          { target: "spawning" },
        ],
      },
    },
    // The runner waits at a gate. Only `watch` opens it, and by then its identity is stored.
    spawning: {
      id: "spawning",
      entry: {
        type: "spawn",
        params: ({ context }) => ({
          lane: lane(needs.launch(context.spec.leases[0]?.driver ?? ""), context.host),
          identity: identityOf(context),
          directory: context.runner?.directory ?? null,
        }),
      },
      on: {
        "spawn.done": [
          { guard: "isInterrupted", target: "#stopping", actions: recordRunner },
          { target: "watching", actions: recordRunner },
        ],
        "spawn.failed": [
          { guard: "isInterrupted", target: "#concluding" },
          {
            target: "#concluding",
            actions: assign({ outcome: ({ event }) => runnerFailed(event.fault) }),
          },
        ],
      },
    },
    watching: {
      id: "watching",
      entry: { type: "watch", params: ({ context }) => watchParams(context) },
      on: {
        "watch.checkpoint": {
          target: "watching",
          reenter: true,
          actions: assign({ session: ({ event }) => event.session }),
        },
        "watch.exited": { target: "#concluding", actions: recordExit },
        "watch.lost": "examining",
        "watch.unreachable": {
          target: "waiting_to_launch",
          actions: assign(({ context, event }) => ({
            launchWaits: context.launchWaits + 1,
            launchFailure: event.reason,
          })),
        },
        "watch.unresponsive": { target: "#stopping", actions: conclude(noProgress) },
        "watch.failed": {
          target: "#stopping",
          actions: assign({
            outcome: ({ event }) => failed(event.reason, event.detail, event.permanent ? "nothing" : "retry"),
          }),
        },
      },
    },
    examining: {
      entry: {
        type: "examine",
        params: ({ context, event }) => ({
          ...atRunner(context),
          task: context.task,
          agent: context.agent,
          mode: context.mode,
          restart: event.type === "watch.lost" ? event.restart : "runner_lost",
        }),
      },
      on: { "examine.done": { target: "classified", actions: [stakeClaim, recordExit] } },
    },
    classified: {
      always: [
        { guard: { type: "claims", params: "blocked" }, target: "#concluding", actions: block },
        { guard: { type: "claims", params: "resume_dead_runner" }, target: "spawning", actions: spendAttempt },
        { guard: { type: "claims", params: "bootstrap_incomplete" }, target: "setting_aside", actions: spendAttempt },
        { guard: ({ context }) => context.exit !== null, target: "#concluding" },
        {
          guard: ({ event }) => event.type === "examine.done" && event.evidence.runner === "alive",
          target: "watching",
        },
        // It has reported and lost its runner, so all that is left is to end whatever it started.
        { target: "#stopping" },
      ],
    },
    waiting_to_launch: { after: { launchRetry: "watching" }, on: { retry: "watching" } },
    setting_aside: {
      entry: { type: "setAside", params: ({ context }) => atRunner(context) },
      on: { "setAside.done": { target: "spawning", actions: assign({ session: null }) } },
    },
  },
});

export const stopping = chart.createStateConfig({
  id: "stopping",
  entry: { type: "terminate", params: ({ context }) => ({ ...atRunner(context), run: context.id }) },
  always: { guard: not("hasRunner"), target: "#concluding" },
  on: {
    "terminate.done": {
      target: "#concluding",
      actions: assign({ hold: ({ context, event }) => survivorsHold(event.survivors) ?? context.hold }),
    },
    cancel: { actions: "ignore" },
    // For a machine that will never answer, an operator vouches that the processes are gone.
    resolve: "#concluding",
  },
});
