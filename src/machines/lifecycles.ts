import type { Kind } from "./core/entity.ts";
import type { Lifecycle } from "./core/lifecycle.ts";
import { errand } from "./errand/machine.ts";
import { handover } from "./handover/machine.ts";
import { lease } from "./lease/lifecycle.ts";
import { monitor } from "./monitor/lifecycle.ts";
import { run } from "./run/lifecycle.ts";
import { source } from "./source/machine.ts";
import { sweep } from "./sweep/machine.ts";
import { task } from "./task/lifecycle.ts";
import { workspace } from "./workspace/lifecycle.ts";

export const lifecycles: Readonly<Record<Kind, Lifecycle>> = {
  task,
  run,
  monitor,
  handover,
  source,
  workspace,
  lease,
  sweep,
  errand,
};
