import { assign, not, or } from "xstate";
import { limits } from "../../limits.ts";
import { derivedId } from "../core/digest.ts";
import { to } from "../core/protocols.ts";
import { clearRunner } from "../errand/protocol.ts";
import { atRunner, atSpawn, holdOf, identityOf, siteOf } from "./at-runner.ts";
import { chart, conclude, failToStart, noteLaunchWait, recordRunner } from "./chart.ts";
import { cancelled, runnerFailed, setupLost, setupOutcome, survivorsHold } from "./outcomes.ts";
import { runWaits } from "./waits.ts";

const dismissRunner = chart.enqueueActions(({ context: { runner, host }, enqueue }) => {
  enqueue({ type: "send", params: runner && clearRunner(runner, host) });
  enqueue.assign({ runner: null, launchWaits: 0, launchFailure: null });
});

const tellWorkspace = chart.enqueueActions(({ context: { id, workspace, setup }, enqueue }) => {
  if (workspace && setup)
    enqueue({
      type: "send",
      params: to("workspace", workspace.id, { type: "set_up", run: id, command: setup.command }),
    });
});

/** The run has not started, and its deadline does not run. */
export const settingUp = chart.createStateConfig({
  id: "setting_up",
  description: "Runs its source's set-up command, in a runner of its own",
  initial: "spawning",
  meta: { wait: runWaits.setup },
  states: {
    spawning: {
      id: "spawning_for_setup",
      entry: [
        assign(({ context: { setup } }) => (setup ? { setup: { ...setup, starts: setup.starts + 1 } } : {})),
        {
          type: "spawn",
          params: ({ context }) => ({
            ...atSpawn(context),
            identity: { ...identityOf(context), runner: derivedId("setup", context.id, context.setup?.starts) },
            directory: null,
          }),
        },
      ],
      on: {
        "spawn.done": [
          { guard: "hasOutcome", target: "stopping", actions: recordRunner },
          { target: "executing", actions: recordRunner },
        ],
        "spawn.failed": {
          target: "#unreported",
          actions: assign({ outcome: ({ context, event }) => context.outcome ?? runnerFailed(event.fault) }),
        },
      },
    },
    executing: {
      id: "executing_setup",
      description: "The command runs, with or without a node",
      entry: {
        type: "setUp",
        params: ({ context }) => ({
          ...atRunner(context, "watch"),
          ...siteOf(context),
          command: context.setup?.command ?? "",
          timeoutMs: context.setup?.timeoutMs ?? 0,
          notes: context.setup?.starts === 1 ? (context.notes ?? []) : [],
        }),
      },
      on: {
        "setUp.exited": [
          {
            guard: ({ event }) => setupOutcome(event.exit, "") === null,
            target: "#running",
            actions: [tellWorkspace, dismissRunner],
          },
          {
            target: "#unreported",
            actions: assign(({ context, event: { exit, lastLines } }) => ({
              outcome: setupOutcome(exit, lastLines),
              hold: holdOf(context, survivorsHold(exit.survivors)),
            })),
          },
        ],
        "setUp.lost": {
          target: "stopping",
          actions: assign(({ context: { setup }, event }) =>
            (setup?.starts ?? 0) >= (event.started ? limits.setupStartsMax : limits.chatterMax)
              ? { outcome: setupLost }
              : {},
          ),
        },
        "setUp.unreachable": { target: "waiting_to_launch", actions: noteLaunchWait },
        "setUp.failed": { target: "stopping", actions: failToStart },
      },
    },
    waiting_to_launch: {
      description: "Its sandbox is out of reach",
      meta: { wait: runWaits.launch },
      after: { launchRetry: "executing" },
      on: { retry: "executing" },
    },
    stopping: {
      id: "stopping_setup",
      description: "Ends what is left of the command, so that two never run",
      meta: { wait: runWaits.stop },
      entry: { type: "terminate", params: ({ context }) => ({ ...atRunner(context), run: context.id }) },
      always: { guard: not("hasRunner"), target: "#unreported" },
      on: {
        "terminate.done": [
          {
            guard: or(["hasOutcome", "hasSurvivors"]),
            target: "#unreported",
            actions: assign(({ context, event }) => ({
              outcome: context.outcome ?? setupLost,
              hold: holdOf(context, survivorsHold(event.survivors)),
            })),
          },
          { target: "spawning", description: "Its runner was lost, so it starts again", actions: dismissRunner },
        ],
        cancel: { actions: conclude(cancelled) },
        disown: { actions: conclude(cancelled) },
        resolve: { target: "#unreported", actions: assign({ outcome: ({ context }) => context.outcome ?? setupLost }) },
      },
    },
  },
});
