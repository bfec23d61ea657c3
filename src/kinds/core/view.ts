import * as Schema from "effect/Schema";
import type { Reader } from "../../actors/unit-of-work.ts";
import type { Fx } from "../../errors.ts";
import type { Entity } from "../../machines/core/entity.ts";
import type { Kind } from "../../machines/core/protocols.ts";

const { String: Text, Int, Boolean: Flag, NullOr, Array: Many, Struct, Literals } = Schema;
const Maybe = NullOr(Text);

/** The name of a kind. Its type is that of the built-in ones, though it may be one of the host's own. */
export const KindName = Text as unknown as Schema.Codec<Kind>;

export const Action = Literals([
  "approve",
  "deny",
  "cancel",
  "retry",
  "resolve",
  "release",
  "reopen",
  "discard",
  "trigger",
  "clear",
]);

export type Action = typeof Action.Type;

/** What is known of an entity of any kind. Times are ISO 8601, by the database's clock. */
export const Summary = Struct({
  kind: KindName,
  id: Text,
  status: Text,
  /** Its machine's active states. They may change between releases: program against `status`. */
  state: Text,
  createdAt: Text,
  /** When it got this status. */
  since: Text,
  /** Null when it is at rest. */
  wait: NullOr(
    Struct({
      reason: Text,
      stuck: Flag,
      /** It is a task in progress that nothing will move. Nothing has failed, so it is not stuck. */
      idle: Schema.optionalKey(Schema.Literal(true)),
      /** When the wait began, or when it got stuck, and how long ago that is. */
      since: Text,
      ageMs: Int,
      /** Its next attempt or deadline. */
      nextAt: Maybe,
      /** The command that moves it on. */
      fix: Maybe,
    }),
  ),
});

/** What is known of an entity of any kind. */
export type Summary = typeof Summary.Type;

/** What a list says of an entity, beyond where it stands. */
const Caption = Struct({
  /** The task that it is, or is for. */
  taskId: Maybe,
  /** What it is, in one line. */
  title: Maybe,
  /** Why it failed, is stuck or was kept. */
  problem: Maybe,
});
type Caption = typeof Caption.Type;

/** An entity in a list. */
export const Item = Struct({ ...Summary.fields, ...Caption.fields });
export type Item = typeof Item.Type;

const Common = Struct({
  ...Summary.fields,
  actions: Many(Action),
  /** Give this to a destructive command, which is then refused if what it would act on has changed. */
  seen: Text,
});

/** What `explain` says of an entity of any kind. */
export type Common = typeof Common.Type;

type Shape<Name extends string, Fields extends Schema.Struct.Fields> = Schema.Struct<
  Omit<typeof Common.fields, "kind" | keyof Fields> & { readonly kind: Schema.Literal<Name> } & Fields
>;

/** The schema of a kind's explanation: what all kinds have, and its own fields. */
export function explanationOf<const Name extends string, Fields extends Schema.Struct.Fields>(
  kind: Name,
  fields: Fields,
): Shape<Name, Fields> {
  return Struct({ ...Common.fields, kind: Schema.Literal(kind), ...fields }) as unknown as Shape<Name, Fields>;
}

/** How a kind's entities are shown. */
export interface KindView<E extends Entity = Entity, S extends Schema.Top = Schema.Top> {
  readonly schema: S;
  /** The operator's commands that it may take. The machine is asked which of them would change anything. */
  readonly actions: readonly Action[];
  /** Whether an action that its machine would take is of any use just now. By default it is. */
  helps?(action: Action, entity: E, summary: Summary): boolean;
  /** By default its task is the one whose lock it shares, it has no title, and its problem is why it is stuck. */
  caption?(entity: E): { readonly [Name in keyof Caption]?: Caption[Name] | undefined };
  /** Titles, by id, that are not in the snapshots. They outrank the caption's, and are asked for once for a whole page. */
  titles?(entities: readonly E[], reader: Reader): Fx<ReadonlyMap<string, string | undefined>>;
  /** The failure that an event in its journal tells of, in words. */
  problemIn?(event: Readonly<Record<string, unknown>>): string | undefined;
  details(entity: E, reader: Reader): Fx<Omit<S["Type"], keyof Common>>;
  /** Why it waits, where the details say that better than its machine can. */
  reason?(details: Omit<S["Type"], keyof Common>): string | null;
}
