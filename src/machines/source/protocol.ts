import * as Schema from "effect/Schema";
import type { Nothing } from "../core/chart.ts";
import type { Meta } from "../core/states.ts";
import type { Holder } from "../lease/protocol.ts";
import type { Binding } from "../task/protocol.ts";
import { Mode, Strategy } from "../workspace/storage.ts";

/** Where a source's checkouts come from. It cannot change while any of them has storage. */
export const Place = Schema.Struct({
  provider: Schema.String,
  repository: Schema.String,
  baseRef: Schema.NullOr(Schema.String),
});
export type Place = typeof Place.Type;

/** A shell command that makes a new checkout ready to work in. */
export const Setup = Schema.Struct({ command: Schema.String, timeoutMs: Schema.Finite });
export type Setup = typeof Setup.Type;

/** How a source's workspaces are made ready, and when they may be removed. A change applies to those that exist. */
export const SourceRules = Schema.Struct({
  disposable: Schema.Array(Schema.String),
  cooldownMs: Schema.Finite,
  acceptPushed: Schema.Boolean,
  copy: Schema.optionalKey(Schema.Array(Schema.String)),
  setup: Schema.optionalKey(Setup),
});
export type SourceRules = typeof SourceRules.Type;

export const SourceSettings = Schema.Struct({
  place: Place,
  rules: SourceRules,
  /** Defaults for new workspaces. One that exists keeps its own. */
  mode: Mode,
  strategy: Strategy,
  description: Schema.NullOr(Schema.String),
});
export type SourceSettings = typeof SourceSettings.Type;

export const SourceContext = Schema.Struct({
  id: Schema.String,
  settings: SourceSettings,
  /** Rises when the place changes. A workspace of an earlier revision is retired. */
  revision: Schema.Int,
});
export type SourceContext = typeof SourceContext.Type;

export type SourceEvent =
  /** `workspaces` are all of the source's that are not retired, read under its lock. */
  | { type: "define"; settings: SourceSettings; workspaces: readonly string[] }
  | { type: "delete"; workspaces: readonly string[] }
  | {
      type: "provision";
      holder: Holder;
      task: string;
      branch: string | null;
      binding: Binding | null;
      inSandbox?: boolean;
    };

export type SourceTag = never;
export type SourceStatus = "active" | "deleted";
export type SourceMeta = Meta<SourceContext, SourceTag, SourceStatus>;

declare module "../core/protocols.ts" {
  interface Protocols {
    source: { context: SourceContext; event: SourceEvent; calls: Nothing; tag: SourceTag; status: SourceStatus };
  }
}
