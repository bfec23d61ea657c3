// These commands hold a database or a supervisor. Each loads its own code, so that the others start quickly.
import * as Command from "effect/cli/Command";
import * as Flag from "effect/cli/Flag";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { Failure } from "../failure.ts";
import { databaseFlags, integer, many, optional, text, toggle } from "../flags.ts";
import { type Invocation, invocation, invocationHere } from "../invocation.ts";

type Handle<Input> = (input: Input, cli: Invocation) => Effect.Effect<void, Failure, Scope.Scope>;

const lazily =
  <Input>(load: () => Promise<Handle<Input>>, invoked = invocation) =>
  (input: Input) =>
    Effect.scoped(Effect.flatMap(Effect.all([Effect.promise(load), invoked]), ([handle, cli]) => handle(input, cli)));

const port = Flag.filter(
  integer("port", "The port to listen on; 0 picks a free one (default: 7433)"),
  (given) => given === undefined || (given >= 0 && given <= 65_535),
  () => "a port from 0 to 65535",
);

const bind = Flag.filter(
  text("bind", "ADDRESS", "The address to listen on (default: 127.0.0.1)"),
  // To Node, an empty one means every interface.
  (given) => given.trim() !== "",
  () => "an address",
);

export const serve = Command.make(
  "serve",
  {
    ...databaseFlags,
    port,
    bind: optional(bind),
    allowHost: many("allow-host", "NAME", "A name, beside loopback's, by which clients reach it"),
    copy: toggle("copy", "The database is a copy of another, so touch no sandbox or checkout"),
  },
  lazily(async () => (await import("../serve/serve.ts")).serve, invocationHere),
).pipe(Command.withDescription("Run the supervisor, its HTTP API and the dashboard"));

export const migrate = Command.make(
  "migrate",
  {
    ...databaseFlags,
    print: toggle("print", "Print the SQL instead of running it. Without a database URL, all of it"),
  },
  lazily(async () => (await import("../migrate.ts")).migrateSchema),
).pipe(Command.withDescription("Bring the database's schema up to date"));

export const doctor = Command.make(
  "doctor",
  databaseFlags,
  lazily(async () => (await import("../doctor/doctor.ts")).doctor),
).pipe(Command.withDescription("Check the supervisor, the database, git and the drivers"));

export const demo = Command.make(
  "demo",
  { keep: toggle("keep", "Leave the dashboard up afterwards, until Ctrl-C") },
  lazily(async () => (await import("../../demo/demo.ts")).demo, invocationHere),
).pipe(Command.withDescription("Watch real runs survive a killed supervisor. Needs no account or setting"));
