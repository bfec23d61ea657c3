import { taskChart } from "../../machines/task/lifecycle.ts";
import { defineKind } from "../define.ts";
import { type Checkouts, makeCheckouts } from "./checkout.ts";
import type { Tasks } from "./commands.ts";
import { makeTasks } from "./commands.ts";
import { viewOfTask } from "./view.ts";

export const task = defineKind({
  ...taskChart,
  about: "The host's unit of work. Its status moves apart from its ownership, which at most one run has.",
  view: viewOfTask,
  commands: (tools): { readonly tasks: Tasks & Checkouts } => ({
    tasks: { ...makeTasks(tools.gateway), ...makeCheckouts(tools) },
  }),
});
