import * as Schema from "effect/Schema";
import type { HostedKind } from "../../actors/hosted.ts";
import type { Reader, UnitOfWork } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { AnyEvent, Entity } from "../../machines/core/entity.ts";
import type { Lifecycle } from "../../machines/core/lifecycle.ts";
import type { Kind } from "../../machines/core/protocols.ts";
import type { Look } from "./stakes.ts";
import type { Toolbox } from "./toolbox.ts";
import type { KindView } from "./view.ts";

/** An entity as a command left it. */
export interface EntityAnswer {
  readonly kind: Kind;
  readonly id: string;
  readonly status: string;
  /** Present when there was nothing to do, because it had been done or was under way. */
  readonly unchanged?: true;
}

/** How a kind takes an operator's `retry` and `discard`, where sending the plain event is not all. */
interface Fixing<E extends Entity> {
  /** Refuses a retry that would not do what its caller expects. */
  checkRetry?(unit: UnitOfWork, entity: E, given: { readonly disposition?: unknown }): Fx<void>;
  discardEvent?(entity: E, given: { readonly seen?: unknown; readonly writeOff?: boolean | undefined }): AnyEvent;
  /** What a discard would lose now. It changes nothing. */
  stakes?(tools: Toolbox, entity: E, reader: Reader): Fx<Look<E>>;
  /** If a discard has not yet been decided, waits until it is. */
  confirmDiscard?(tools: Toolbox, tenant: string, entity: E): Fx<string> | null;
}

/** What becomes of a kind's entities when their machine is retired. */
export interface Retiring<E extends Entity> {
  /** What would be lost, or null if the entity is not bound to that machine. */
  loss(entity: E, host: string): string | null;
  news(entity: E, host: string, unit: UnitOfWork): Fx<AnyEvent>;
}

/** All that a kind is, beside its chart. */
export interface KindParts<
  E extends Entity = Entity,
  S extends Schema.Top = Schema.Top,
  Commands extends object = object,
> {
  /** A sentence or two, shown with its chart. */
  readonly about: string;
  /** An operator rarely needs to look at it. */
  readonly isInternal?: true;
  readonly view: KindView<E, S>;
  readonly host?: (tools: Toolbox) => HostedKind;
  /** What it adds to the API. */
  readonly commands?: (tools: Toolbox) => Commands;
  readonly fixing?: Fixing<E>;
  readonly retiring?: Retiring<E>;
  /** `waitFor` may be given no status, and then waits for its end. */
  readonly awaitsEnd?: true;
}

/** A kind that is ready to be registered. */
export interface DefinedKind<
  Name extends string = string,
  S extends Schema.Top = Schema.Top,
  Commands extends object = object,
> extends KindParts<Entity, S, Commands> {
  readonly name: Name;
  readonly lifecycle: Lifecycle;
}
