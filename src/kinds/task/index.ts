import { taskChart } from "../../machines/task/lifecycle.ts";
import { defineKind } from "../define.ts";
import type { Tasks } from "./commands.ts";
import { makeTasks } from "./commands.ts";
import { viewOfTask } from "./view.ts";

export const task = defineKind({
  ...taskChart,
  about: "The host's unit of work. Its status moves apart from its ownership, which at most one run has.",
  view: viewOfTask,
  commands: ({ gateway }): { readonly tasks: Tasks } => ({ tasks: makeTasks(gateway) }),
});
