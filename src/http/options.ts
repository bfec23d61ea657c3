import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Fx } from "../errors.ts";
import { refusal } from "../errors.ts";
import { parse } from "../scalars.ts";

/** Someone whom the host has let in. With a `tenant` they reach only that tenant; without one they are an operator. */
export interface Caller {
  readonly tenant?: string;
}

/** The host's own authentication. Null turns the request away. It must leave the body unread. */
export type Authenticate = (request: Request) => Caller | null | PromiseLike<Caller | null>;

/** How to serve HTTP. Give either `token` or `authenticate`. */
export type HandlerOptions = {
  /** Where the handler is mounted, such as `/moorline`. The default is the root. */
  readonly basePath?: string | undefined;
  /**
   * The `Host` values to answer; one without a port allows any. They replace the default, which is the loopback names
   * with `token`, and all with `authenticate`.
   */
  readonly allowedHosts?: readonly string[] | undefined;
} & (
  | {
      /** The operator's bearer token. */
      readonly token: string;
      readonly authenticate?: undefined;
    }
  | { readonly authenticate: Authenticate; readonly token?: undefined }
);

/** Options, checked and with their defaults. */
export interface Mount {
  /** Empty, or a path with a leading slash and no trailing one. */
  readonly basePath: string;
  readonly allowedHosts: readonly string[] | null;
  readonly operator: { readonly token: string } | { readonly authenticate: Authenticate };
  /** Set by `moorline serve`, which the program's other commands find through it. */
  readonly dataDir?: string;
}

const { optional } = Schema;
const matching = (pattern: RegExp, message: string) => Schema.Trim.check(Schema.isPattern(pattern, { message }));

const Checked = Schema.Struct({
  token: optional(matching(/^[!-~]+$/, "must be printable ASCII with no spaces, and not empty")),
  authenticate: optional(
    Schema.declare((value): value is Authenticate => typeof value === "function", { expected: "a function" }),
  ),
  basePath: optional(matching(/^[^?#:\\]*$/, "must be a path such as /moorline")),
  allowedHosts: optional(
    Schema.NonEmptyArray(
      matching(/^([\w.-]+|\[[\da-f:.]+\])(:\d+)?$/i, "must be a name such as example.com or example.com:8443"),
    ),
  ),
});

/** The names by which this machine reaches itself. */
export const loopback: readonly string[] = ["localhost", "127.0.0.1", "[::1]"];

/** Checks options, naming the first that is wrong. */
export const resolveMount: (options: HandlerOptions) => Fx<Mount> = Effect.fnUntraced(function* (options) {
  const { token, authenticate, basePath = "", allowedHosts } = yield* parse(Checked, options, "invalid_options");
  const operator = token === undefined ? authenticate && { authenticate } : authenticate ? undefined : { token };
  if (operator === undefined) return yield* refusal("invalid_options", 'give either "token" or "authenticate"');
  const { pathname } = new URL(`http://localhost/${basePath}`);
  return {
    basePath: pathname.replaceAll(/\/+/g, "/").replace(/\/$/, ""),
    allowedHosts: allowedHosts?.map((host) => host.toLowerCase()) ?? (token === undefined ? null : loopback),
    operator,
  };
});
