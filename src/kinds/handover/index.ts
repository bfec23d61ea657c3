import { handoverChart } from "../../machines/handover/machine.ts";
import { defineKind } from "../define.ts";
import { handoverHandlers } from "./handlers.ts";
import { viewOfHandover } from "./view.ts";

export const handover = defineKind({
  ...handoverChart,
  about: "Passes a warm agent from one run to the next, and recovers if a restart interrupts that.",
  isInternal: true,
  view: viewOfHandover,
  host: (tools) => ({ handlers: handoverHandlers(tools) }),
});
