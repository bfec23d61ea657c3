import * as Schema from "effect/Schema";
import { runnerLimits, sandboxLimits } from "../../limits.ts";
import { Id } from "../../machines/core/text.ts";
import { Agreement } from "../../machines/handover/agreement.ts";
import {
  ApprovalRequest,
  Checkpoint,
  Evidence,
  Exit,
  Liveness,
  ProcessIdentity,
  Program,
  TurnIdentity,
} from "../../machines/run/runner.ts";
import { runners } from "../../runner/client/index.ts";
import type { Runners } from "../../runner/runners.ts";
import type { Caller } from "../calls.ts";
import type { RunnerCalls } from "../wire/protocol.ts";
import type { Pace } from "./pace.ts";

const { Struct, Literal, Literals, NullOr, Null: nothing } = Schema;

/** A machine may keep these in its context, which is written at every step. An agent's answer is stored apart. */
function small<Kept extends Schema.Top>(schema: Kept): Kept["Rebuild"] {
  const isAnswer = (key: string, value: unknown) =>
    key === "answer" && typeof value === "string" && value.length <= 2 * runnerLimits.answerCharsMax;
  const sizeOf = (kept: unknown) => JSON.stringify(kept, (key, value) => (isAnswer(key, value) ? "" : value)).length;
  return schema.check(Schema.makeFilter((kept) => sizeOf(kept) <= sandboxLimits.keptCharsMax));
}

const results = {
  spawn: small(Struct({ process: ProcessIdentity, program: Program })),
  watch: Schema.Union([
    small(Struct({ type: Literal("checkpoint"), checkpoint: Checkpoint })),
    small(Struct({ type: Literal("exited"), exit: Exit, checkpoint: NullOr(Checkpoint) })),
    Struct({
      type: Literal("approval"),
      request: NullOr(
        Struct({
          ...ApprovalRequest.fields,
          // It is part of a key in Postgres, and of the command that answers it.
          id: Id,
          title: small(Schema.String),
          tool: small(Schema.String),
        }),
      ),
    }),
    Struct({ type: Literals(["lost", "unresponsive"]) }),
  ]),
  terminate: small(Struct({ survivors: Exit.fields.survivors })),
  examine: small(Evidence),
  attach: small(Agreement),
  confirm: small(Schema.String),
  readHandover: small(
    Struct({
      record: NullOr(
        Struct({
          digest: Schema.String,
          identity: TurnIdentity,
          handover: NullOr(Struct({ receipt: Agreement, phase: Literals(["attached", "activated", "confirmed"]) })),
          checkpoint: NullOr(Checkpoint),
          credential: Agreement.fields.credential,
        }),
      ),
      vanished: Schema.Boolean,
      processes: Liveness,
      archivePending: Schema.Boolean,
      cleanupPending: Schema.Boolean,
    }),
  ),
};

/** The runners of a sandbox. Its porter does what a node does for its own, and all that it answers is checked. */
export function remoteRunners(call: Caller<RunnerCalls>, news: Pace): Runners {
  const done = (): void => {};
  return {
    program: () => runners.program(),
    // Which runner it is, and where, is not the sandbox's to say.
    spawn: async ({ directory, identity }, signal) => ({
      id: identity.runner,
      directory,
      ...(await call("runners.spawn", { directory, identity }, { result: results.spawn, signal })),
    }),
    begin: (runner, turn, signal) => call("runners.begin", { runner, turn }, { result: nothing, signal }).then(done),
    async watch(runner, run, knownSession, signal, approval = null) {
      await news.turn(signal);
      const options = { result: results.watch, signal, answerMs: null };
      return call("runners.watch", { runner, run, knownSession, approval }, options);
    },
    terminate: (runner, run, signal) =>
      call("runners.terminate", { runner, run }, { result: results.terminate, signal }),
    examine: (runner, run) => call("runners.examine", { runner, run }, { result: results.examine }),
    setAside: (runner) => call("runners.setAside", runner, { result: nothing }).then(done),
    clear: (runner) => call("runners.clear", runner, { result: nothing }).then(done),
    attach: (runner, from, to, signal) =>
      call("runners.attach", { runner, from, to }, { result: results.attach, signal }),
    activate: (runner, agreement, signal) =>
      call("runners.activate", { runner, agreement }, { result: nothing, signal }).then(done),
    confirm: (runner, agreement, signal) =>
      call("runners.confirm", { runner, agreement }, { result: results.confirm, signal }),
    readHandover: (runner) => call("runners.readHandover", runner, { result: results.readHandover }),
    bootstrap: (runner) => call("runners.bootstrap", runner, { result: nothing }).then(done),
    authenticate: (runner, signal) => call("runners.authenticate", runner, { result: nothing, signal }).then(done),
  };
}
