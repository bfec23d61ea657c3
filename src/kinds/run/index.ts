import * as Effect from "effect/Effect";
import type { Need } from "../../actors/hosted.ts";
import { UnitOfWork } from "../../actors/unit-of-work.ts";
import { refusal } from "../../errors.ts";
import type { EntityOf } from "../../machines/core/protocols.ts";
import { runChart } from "../../machines/run/lifecycle.ts";
import { runnerNeeds, sandboxNeeds } from "../../machines/run/needs.ts";
import { mayFinalizeAgain } from "../../machines/run/settlement.ts";
import { isRemote } from "../../sandbox/exec.ts";
import { defineKind } from "../define.ts";
import type { Runs } from "./commands.ts";
import { makeRuns } from "./commands.ts";
import { runHandlers } from "./handlers.ts";
import { pruneLogs } from "./log-files.ts";
import type { Logs } from "./logs.ts";
import { makeLogs } from "./logs.ts";
import { stakesOfRun } from "./stakes.ts";
import type { Tools } from "./tools.ts";
import { makeTools } from "./tools.ts";
import { viewOfRun } from "./view.ts";

/** People expect `retry` to run an ended run again, so it says why it will not. */
const checkRetry = Effect.fnUntraced(function* (
  unit: UnitOfWork,
  { id, status, tags, context }: EntityOf<"run">,
  given: { disposition?: unknown },
) {
  if (!tags.includes("ended")) return;
  const { task, workspace, exported, decision } = context;
  const stored = workspace && (yield* unit.find("workspace", workspace.id));
  const isGone = exported && decision !== null && stored?.status === "removed";
  if (mayFinalizeAgain(context, given.disposition !== undefined) && !isGone) return;
  const why = `run ${id} has ended as ${status}, and has nothing left to export`;
  return yield* refusal("not_accepted", `${why}; retry does not run it again, so start a new run of task ${task}`);
});

export const run = defineKind({
  ...runChart,
  about:
    "One execution of an agent. Follow `work` from the queue, through hosted or managed execution and the export of its files, to an end. `status` is what that looks like from outside, and `custody` decides when the run lets go of what it holds.",
  view: viewOfRun,
  awaitsEnd: true,
  host: (tools) => ({
    handlers: runHandlers(tools),
    needs: () => [
      { name: runnerNeeds.runner },
      { name: runnerNeeds.watch, isPassive: true },
      ...[...tools.drivers.values()]
        .filter(isRemote)
        .flatMap(({ name }): Need[] => [
          { name: sandboxNeeds.runner(name) },
          { name: sandboxNeeds.watch(name), isPassive: true },
          { name: sandboxNeeds.checkout(name) },
        ]),
    ],
    prune: (before) => Effect.andThen(tools.streams.sweep, pruneLogs(tools, before)),
  }),
  commands: (tools): { readonly runs: Runs & Logs; readonly tools: Tools } => ({
    runs: { ...makeRuns(tools), ...makeLogs(tools) },
    tools: makeTools(tools),
  }),
  fixing: { checkRetry, stakes: (_, entity, reader) => stakesOfRun(entity, reader) },
  retiring: {
    loss: ({ context, tags }, host) =>
      context.host !== host ? null : tags.includes("ended") ? "what it still holds is let go" : "it ends",
    news: Effect.fnUntraced(function* ({ context: { workspace } }, host, unit) {
      const stored = workspace && (yield* unit.find("workspace", workspace.id));
      return { type: "host.retired", withWorkspace: stored?.context.host === host };
    }),
  },
});
