import type { Runners } from "../runners.ts";
import { begin } from "./begin.ts";
import { call } from "./call.ts";
import { clear, setAside } from "./cleanup.ts";
import { examine, readHandover } from "./evidence.ts";
import { bootstrap } from "./spawn.ts";
import { terminate } from "./terminate.ts";
import { watch } from "./watch.ts";

/** What a node and a porter do alike. They differ only in where they get the program. */
export const methods: Omit<Runners, "program" | "spawn"> = {
  begin,
  watch,
  terminate,
  examine,
  setAside,
  clear,
  attach: (runner, from, to, signal) => call(runner, "attach", { from, to }, signal),
  activate: (runner, agreement, signal) => call(runner, "activate", agreement, signal),
  async confirm(runner, agreement, signal) {
    const held = await call(runner, "confirm", agreement, signal);
    // Its module brings Schema with it, which a porter would otherwise load at every start.
    return (await import("../../machines/handover/agreement.ts")).handoverId(held);
  },
  readHandover,
  bootstrap,
  async authenticate(runner, signal) {
    await call(runner, "hello", null, signal);
  },
};
