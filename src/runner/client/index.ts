import { handoverId } from "../../machines/handover/receipt.ts";
import type { Runners } from "../runners.ts";
import { installedProgram } from "../state/build.ts";
import { begin } from "./begin.ts";
import { call } from "./call.ts";
import { clear, setAside } from "./cleanup.ts";
import { examine, readHandover } from "./evidence.ts";
import { bootstrap, spawn } from "./spawn.ts";
import { terminate } from "./terminate.ts";
import { watch } from "./watch.ts";

/** The runners of this machine. It keeps no state: all of that is in their directories. */
export const runners: Runners = {
  program: async () => installedProgram(),
  spawn,
  begin,
  watch,
  terminate,
  examine,
  setAside,
  clear,
  attach: (runner, from, to, signal) => call(runner, "attach", { from, to }, signal),
  activate: (runner, receipt, signal) => call(runner, "activate", receipt, signal),
  confirm: async (runner, receipt, signal) => handoverId(await call(runner, "confirm", receipt, signal)),
  readHandover,
  bootstrap,
  async authenticate(runner, signal) {
    await call(runner, "hello", null, signal);
  },
};
