import { monitorChart } from "../../machines/monitor/lifecycle.ts";
import { defineKind } from "../define.ts";
import type { Monitors } from "./commands.ts";
import { makeMonitors } from "./commands.ts";
import { viewOfMonitor } from "./view.ts";

export const monitor = defineKind({
  ...monitorChart,
  about:
    "A task's request to be woken later. `schedule` keeps the time, `signals` gathers news, and `wake` follows the run that is started.",
  view: viewOfMonitor,
  commands: ({ gateway }): { readonly monitors: Monitors } => ({ monitors: makeMonitors(gateway) }),
});
