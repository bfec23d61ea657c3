import { matchesState } from "xstate";
import { quickSchema } from "../core/context.ts";
import { adding } from "../core/lifecycle.ts";
import type { ChartOf } from "../core/protocols.ts";
import { atStake } from "./judge.ts";
import { workspaceMachine } from "./machine.ts";
import { WorkspaceContext } from "./protocol.ts";

/** One checkout, from its reservation to its removal, and back. */
export const workspaceChart: ChartOf<"workspace"> = {
  name: "workspace",
  rank: 2,
  machine: workspaceMachine,
  context: quickSchema(WorkspaceContext),
  upgrades: [
    adding<WorkspaceContext>(({ holders, openTasks }, state) => ({
      arrivals: matchesState("ready", state) ? [] : holders.map((holder) => ({ ...holder, task: "" })),
      tasks: openTasks,
      setUpWith: null,
      sole: null,
      writtenOff: false,
      bereft: [],
      visits: 0,
    })),
  ],
  lookup: ({ context, tags }) => (tags.includes("ended") ? null : context.source),
  stakes: ({ context: { generation, visits, removals, assessment, failure } }) => [
    [generation, visits, removals, failure !== null],
    assessment && atStake(assessment.inspection),
  ],
  violation: ({ context, status }) => {
    if ((status === "closed" || status === "removed") && context.holders.length > 0) return "it is closed under a run";
    return (status === "removing") === (context.removal !== null) ? null : "its removal and its state disagree";
  },
};
