import { assign } from "xstate";
import { handlingEveryResult } from "../core/chart.ts";
import { adrift, failForSandbox, noteTrouble } from "./adrift.ts";
import { dropRequest, giveAnswer } from "./approval.ts";
import { atRunner, atSpawn, holdOf, identityOf } from "./at-runner.ts";
import type { RunCalls } from "./calls.ts";
import type { RunState } from "./chart.ts";
import { chart, conclude, recordRunner } from "./chart.ts";
import { handingOver } from "./handing-over.ts";
import { cancelled, failed, pastDeadline, runnerFailed, survivorsHold } from "./outcomes.ts";
import type { Outcome } from "./protocol.ts";
import { block, classifyRestart, spendAttempt } from "./recovering.ts";
import { runWaits } from "./waits.ts";
import { recordExit, watching } from "./watching.ts";

/** A spawn is seen through, or the runner that it makes would be known to no row. A second cancel does not wait. */
const interruptWith = (outcome: Outcome) =>
  [
    { guard: "isSpawning", actions: conclude(outcome) },
    { target: "stopping", actions: conclude(outcome) },
  ] as const;

const goAdrift = (call: string) => ({ target: "#adrift", actions: noteTrouble(call) }) as const;
const ifAdriftIn = <Target extends string>(call: string, target: Target) =>
  ({ guard: { type: "wasAdriftIn", params: { call } }, target }) as const;

/** A run that our runner executes. */
export const managed: RunState = handlingEveryResult<RunCalls>()(
  chart.createStateConfig({
    initial: "placing",
    after: { deadline: interruptWith(pastDeadline) },
    // A request may be answered while the run is being examined after a restart.
    on: {
      cancel: interruptWith(cancelled),
      approve: { guard: "isWaitingRequest", actions: giveAnswer("approved") },
      deny: { guard: "isWaitingRequest", actions: giveAnswer("denied") },
      "terminate.adrift": goAdrift("terminate"),
      "spawn.adrift": [{ guard: "isInterrupted", target: "#concluding" }, goAdrift("spawn")],
      "watch.adrift": goAdrift("watch"),
      "examine.adrift": goAdrift("examine"),
      "setAside.adrift": goAdrift("setAside"),
    },
    exit: dropRequest,
    states: {
      placing: {
        description: "Is an agent still warm in its sandbox?",
        always: [
          { guard: "mayTakeOver", target: "handing_over" },
          { guard: "foundWarmAgent", target: "evicting" },
          { target: "spawning", description: "There is none" },
        ],
      },
      handing_over: handingOver,
      evicting: {
        description: "Ends a warm agent that it cannot use",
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
              guard: "hasSurvivors",
              target: "#concluding",
              actions: assign(({ context, event }) => ({
                outcome: failed(
                  "processes_alive",
                  "the agent that an earlier run left in its lease could not be ended",
                  "block",
                ),
                hold: holdOf(context, survivorsHold(event.survivors)),
              })),
            },
            { target: "spawning" },
          ],
        },
      },
      // The runner waits at a gate. Only `watch` opens it, and by then its identity is stored.
      spawning: {
        description: "Starts a runner, which waits to be watched",
        id: "spawning",
        entry: {
          type: "spawn",
          params: ({ context }) => ({
            ...atSpawn(context),
            identity: identityOf(context),
            directory: context.runner?.directory ?? null,
          }),
        },
        on: {
          "spawn.done": [
            { guard: "isInterrupted", target: "#stopping", actions: recordRunner },
            { target: "watching", actions: recordRunner, description: "The runner is up" },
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
      watching,
      relaying: { id: "relaying", always: "watching" },
      examining: {
        description: "After a restart or a lost runner, gathers evidence",
        entry: {
          type: "examine",
          params: ({ context, event }) => ({
            ...atRunner(context),
            task: context.task,
            agent: context.agent,
            mode: context.mode,
            restart: (event.type === "watch.starting" && event.interrupted) || "runner_lost",
          }),
        },
        on: { "examine.done": { target: "classified", actions: [classifyRestart, recordExit] } },
      },
      classified: {
        description: "What does the evidence allow?",
        always: [
          { guard: "isBlocked", target: "#concluding", actions: block },
          { guard: "canResume", target: "spawning", actions: [spendAttempt, dropRequest] },
          { guard: "neverStarted", target: "setting_aside", actions: spendAttempt },
          { guard: "hasExited", target: "#concluding" },
          {
            guard: "runnerIsAlive",
            target: "watching",
          },
          // It has reported and lost its runner, so all that is left is to end whatever it started.
          { target: "#stopping" },
        ],
      },
      waiting_to_launch: {
        description: "Its sandbox is out of reach",
        meta: { wait: runWaits.launch },
        after: { launchRetry: "watching" },
        on: { retry: "watching" },
      },
      adrift: {
        ...adrift,
        id: "adrift",
        always: { guard: "isSandboxBeyondHelp", target: "#stopping", actions: failForSandbox },
        on: {
          "reach.done": [
            ifAdriftIn("terminate", "evicting"),
            ifAdriftIn("spawn", "spawning"),
            ifAdriftIn("examine", "examining"),
            ifAdriftIn("setAside", "setting_aside"),
            { target: "watching" },
          ],
        },
      },
      setting_aside: {
        description: "Moves aside a runner that never started the agent",
        entry: { type: "setAside", params: ({ context }) => atRunner(context) },
        on: { "setAside.done": { target: "spawning", actions: assign({ session: null }) } },
      },
    },
  }),
);
