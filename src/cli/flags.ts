import * as Argument from "effect/cli/Argument";
import * as CliError from "effect/cli/CliError";
import * as Flag from "effect/cli/Flag";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";

export function optional<A>(flag: Flag.Flag<A>): Flag.Flag<A | undefined> {
  return Flag.map(Flag.optional(flag), Option.getOrUndefined);
}

export function text(name: string, metavar: string, description: string): Flag.Flag<string> {
  return Flag.String(name).pipe(Flag.withMetavar(metavar), Flag.withDescription(description));
}

export function integer(name: string, description: string): Flag.Flag<number | undefined> {
  return optional(Flag.Int(name).pipe(Flag.withMetavar("N"), Flag.withDescription(description)));
}

export function toggle(name: string, description: string): Flag.Flag<boolean> {
  return Flag.Boolean(name).pipe(Flag.withDescription(description), Flag.withDefault(false));
}

/** A flag that may be given many times. Undefined if it was not given. */
export function many(name: string, metavar: string, description: string): Flag.Flag<readonly string[] | undefined> {
  const values = Flag.atLeast(text(name, metavar, `${description} (repeatable)`), 0);
  return Flag.map(values, (given) => (given.length === 0 ? undefined : given));
}

/** `In-Progress` and `in progress` both mean `in_progress`. */
export function asWord(typed: string): string {
  return typed.trim().toLowerCase().replaceAll(/[- ]/g, "_");
}

export function choice<Word extends string>(
  name: string,
  words: readonly Word[],
  description: string,
): Flag.Flag<Word | undefined> {
  const meant = (typed: string) => Option.fromUndefinedOr(words.find((word) => word === asWord(typed)));
  const flag = text(name, "WORD", `${description}: ${words.join(", ")}`);
  return optional(Flag.filterMap(flag, meant, () => `one of ${words.join(", ")}`));
}

/** A duration in milliseconds. It is checked before anything is sent, so that a mistyped one changes nothing. */
export function duration(name: string, description: string): Flag.Flag<number | undefined> {
  const toMs = Effect.fnUntraced(function* (typed: string) {
    const { Duration, parse } = yield* Effect.promise(() => import("../scalars.ts"));
    return yield* Effect.mapError(
      parse(Duration, typed),
      ({ message }) => new CliError.ValidationError({ message: `--${name}: ${message}` }),
    );
  });
  return optional(Flag.mapEffect(text(name, "DURATION", description), toMs));
}

/** A value that is written as JSON. */
export function json(name: string, description: string): Flag.Flag<unknown> {
  const read = (typed: string) =>
    Effect.try({
      try: (): unknown => JSON.parse(typed),
      catch: () => new CliError.ValidationError({ message: `--${name}: must be JSON, such as '{"name": "value"}'` }),
    });
  return optional(Flag.mapEffect(text(name, "JSON", description), read));
}

export function argument(name: string, description: string): Argument.Argument<string> {
  return Argument.withDescription(Argument.String(name), description);
}

/** As it was typed. Only the supervisor knows which there are, so `kindMeant` checks it. */
export const kind: Argument.Argument<string> = argument("kind", "Such as task, run or lease; see moorline kinds");

export const target = { kind, id: argument("id", "Its id") };
export const runId: Argument.Argument<string> = argument("run", "The run's id");
export const taskId: Flag.Flag<string> = text("task", "ID", "The task, under your own id");

export const databaseFlags = {
  databaseUrl: optional(
    text("database-url", "URL", "Postgres 15 or newer (default: MOORLINE_DATABASE_URL, or a private one)"),
  ),
  config: optional(text("config", "FILE", "The configuration (default: moorline.config.ts, if there is one)")),
};

export const seen = optional(text("seen", "TOKEN", "Refuse if it has changed since explain showed this token"));
