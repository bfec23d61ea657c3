import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import type { Meta } from "../core/states.ts";
import type { WarmAgent } from "../lease/protocol.ts";
import { Recovery } from "../run/recovery.ts";
import { LocalIdentity, Runner } from "../run/runner.ts";
import { Sandbox } from "../run/sandbox.ts";
import { Agreement } from "./agreement.ts";

export const HandoverContext = Schema.Struct({
  /** The same as that of the run that takes the agent over. */
  id: Schema.String,
  task: Schema.String,
  host: Schema.NullOr(Schema.String),
  sandbox: Schema.optionalKey(Sandbox),
  from: LocalIdentity,
  to: LocalIdentity,
  runner: Runner,
  /** The agreement, under its stored name. */
  receipt: Schema.NullOr(Agreement),
  /** The claim under which a dead runner's handover is being recovered. */
  claim: Schema.NullOr(Recovery),
  /** The runner's record as the recovery's first proof found it, under its stored name. */
  journalDigest: Schema.NullOr(Schema.String),
  /** The runs under whose identity a new runner may connect. */
  routes: Schema.Array(Schema.String),
  refusedBy: Schema.NullOr(Schema.String),
});
export type HandoverContext = typeof HandoverContext.Type;

export function newHandover(host: string | null, { identity, runner }: WarmAgent, to: LocalIdentity): HandoverContext {
  const recovery = { claim: null, journalDigest: null, routes: [], refusedBy: null };
  return { id: to.run, task: to.task, host, from: identity, to, runner, receipt: null, ...recovery };
}

export type HandoverEvent = { type: "open" } | { type: "recover"; claim: Recovery | null } | { type: "abort" };

type Params = { lane: string; handover: HandoverContext };
/** A step of a recovery, which is taken only if the whole proof holds just before it. */
type Proved<Done> = {
  params: Params;
  results: { done: Done; refused: { check: string; alive: boolean }; gone: Nothing };
};

export type HandoverCalls = {
  attach: {
    params: Params;
    results: { done: { receipt: Agreement }; refused: { check: string; alive: boolean }; gone: Nothing };
  };
  activate: { params: Params; results: { done: Nothing; gone: Nothing } };
  confirm: { params: Params; results: { done: { handoverId: string }; gone: Nothing } };
  route: Proved<{ journalDigest: string }>;
  bootstrap: Proved<Nothing>;
  spawn: Proved<{ runner: Runner }>;
  authenticate: Proved<Nothing>;
};

export type HandoverTag = "ended";
export type HandoverStatus = "pending" | "recovering" | "confirmed" | "refused" | "abandoned";
export type HandoverMeta = Meta<HandoverContext, HandoverTag, HandoverStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    handover: {
      context: HandoverContext;
      event: HandoverEvent;
      calls: HandoverCalls;
      tag: HandoverTag;
      status: HandoverStatus;
    };
  }
}
