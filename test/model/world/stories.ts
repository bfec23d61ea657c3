import { saveDisposition } from "../../../src/machines/run/settlement.ts";
import { hour, settings, setup, terms } from "../../../src/testing/paths/samples.ts";
import { type Command, define, report, setMonitor, signal, start } from "./commands.ts";

/** What a host sets out to do. Each line is played when all else is quiet, unless the exploration departs from that. */
export interface Story {
  readonly hooks: readonly string[];
  readonly lines: readonly (readonly [string, Command])[];
}

const source = { id: "app", branch: null };
const reusing = { leases: [terms("reuse_by_environment")], disposition: saveDisposition("stop_and_retain") };
const warm = { leases: [terms("reuse_by_workspace")], disposition: saveDisposition("keep_running") };
const passing = { leases: [terms("ephemeral")], disposition: saveDisposition("destroy"), retries: 1 };

const remote = {
  ...passing,
  leases: [{ ...terms("ephemeral"), driver: "remote" }],
  execution: "acp",
  retries: 0,
  source,
} as const;

export const stories: Readonly<Record<string, Story>> = {
  "two tasks share a sandbox": {
    hooks: [],
    lines: [
      ["start a", start("a", "t", reusing)],
      ["a reports", report("a", "done")],
      ["start b", start("b", "u", reusing)],
      ["b reports", report("b", "done", "destroy")],
    ],
  },
  "two runs of a task share a workspace and a warm sandbox": {
    hooks: [],
    lines: [
      ["define", define()],
      ["start a", start("a", "t", { ...warm, source })],
      ["start b", start("b", "t", { ...warm, source })],
      ["a reports", report("a", "needs_review")],
      ["b reports", report("b", "done")],
    ],
  },
  "a parent and its child share a workspace, under the host's hooks": {
    hooks: ["arbiter", "approveRemoval"],
    lines: [
      ["define", define({ mode: "shared_workspace" })],
      ["start a", start("a", "t", { ...passing, source })],
      ["a reports", report("a", "done")],
      ["start b", start("b", "u", { source }, "t")],
      ["b reports", report("b", "done")],
    ],
  },
  "two tasks come to a shared workspace that must be set up": {
    hooks: [],
    lines: [
      ["define", define({ mode: "shared_workspace", rules: { ...settings.rules, setup } })],
      ["start a", start("a", "t", { source })],
      ["start b", start("b", "u", { source })],
      ["a reports", report("a", "done")],
      ["b reports", report("b", "done")],
    ],
  },
  "two runs of a task work in remote sandboxes": {
    hooks: [],
    lines: [
      ["define", define({ place: { ...settings.place, provider: "git" } })],
      ["start a", start("a", "t", remote)],
      ["start b", start("b", "t", remote)],
    ],
  },
  "a run yields to its monitor": {
    hooks: [],
    lines: [
      ["define", define()],
      ["start a", start("a", "t", { ...warm, source })],
      ["a sets a monitor", setMonitor("t", (now) => ({ maxAttempts: 1, timeoutAt: now + 3 * hour }))],
      ["a yields", report("a", "yielded")],
    ],
  },
  "signals come before and after a yield": {
    hooks: [],
    lines: [
      ["start a", start("a", "t", {})],
      ["a signal comes", signal("t")],
      ["a sets a monitor", setMonitor("t")],
      ["a yields", report("a", "yielded")],
      ["another comes", signal("t")],
    ],
  },
  "a warm agent is handed over": {
    hooks: [],
    lines: [
      ["start a", start("a", "t", { ...warm, execution: "acp", retries: 1 })],
      ["start b", start("b", "t", { ...warm, execution: "acp", deadlineMs: hour })],
    ],
  },
};
