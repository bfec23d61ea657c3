import { methods } from "../../runner/client/methods.ts";
import { spawn } from "../../runner/client/spawn.ts";
import type { Handlers } from "../calls.ts";
import { checkoutHandlers } from "../checkouts/handlers.ts";
import { localOutput, type OutputCalls } from "../output.ts";
import type { RunnerCalls } from "../wire/protocol.ts";
import type { AnyHandlers } from "./calls.ts";
import { toolHandlers } from "./tools.ts";

type Environment = Readonly<Record<string, string>>;

const nothing = (): null => null;

function runnerHandlers(installProgram: () => Promise<string>, environment: Environment): Handlers<RunnerCalls> {
  return {
    "runners.spawn": (request, { signal }) => spawn(request, signal, installProgram),
    // A node hides its own variables from an agent. A sandbox's were put there for it.
    "runners.begin": ({ runner, turn }, { signal }) => {
      const launch = { ...turn.launch, env: { ...environment, ...turn.launch.env } };
      return methods.begin(runner, { ...turn, launch }, signal).then(nothing);
    },
    "runners.watch": ({ runner, run, knownSession, approval }, { signal }) =>
      methods.watch(runner, run, knownSession, signal, approval),
    "runners.terminate": ({ runner, run }, { signal }) => methods.terminate(runner, run, signal),
    "runners.examine": ({ runner, run }) => methods.examine(runner, run),
    "runners.setAside": (runner) => methods.setAside(runner).then(nothing),
    "runners.clear": (runner) => methods.clear(runner).then(nothing),
    "runners.attach": ({ runner, from, to }, { signal }) => methods.attach(runner, from, to, signal),
    "runners.activate": ({ runner, agreement }, { signal }) =>
      methods.activate(runner, agreement, signal).then(nothing),
    "runners.confirm": ({ runner, agreement }, { signal }) => methods.confirm(runner, agreement, signal),
    "runners.readHandover": (runner) => methods.readHandover(runner),
    "runners.bootstrap": (runner) => methods.bootstrap(runner).then(nothing),
    "runners.authenticate": (runner, { signal }) => methods.authenticate(runner, signal).then(nothing),
  };
}

const outputHandlers: Handlers<OutputCalls> = {
  "output.read": ({ path, offset, bytesMax }, { signal, write }) =>
    localOutput.read(path, offset, bytesMax, signal).then(write).then(nothing),
  "output.grown": ({ path, offset }, { signal }) => localOutput.grown(path, offset, signal).then(nothing),
  "output.remove": ({ path }) => localOutput.remove(path).then(nothing),
};

/** All that a porter can do. A group with large imports loads them in its handlers, so that a start does not wait. */
export function allHandlers(installProgram: () => Promise<string>, environment: Environment): AnyHandlers {
  return {
    ...runnerHandlers(installProgram, environment),
    ...outputHandlers,
    ...checkoutHandlers,
    ...toolHandlers(),
  };
}
