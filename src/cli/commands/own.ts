import * as Command from "effect/cli/Command";
import * as Predicate from "effect/Predicate";
import { misuse } from "../failure.ts";
import { argument, json, seen, target } from "../flags.ts";
import { handler } from "../invocation.ts";
import { kindMeant } from "../kinds.ts";
import { report } from "./fixing.ts";

export const create = Command.make(
  "create",
  { ...target, input: json("input", "Its machine's input") },
  handler(async (given, cli) => {
    const answer = await cli.client.post("create", { ...given, kind: await kindMeant(cli, given.kind) });
    await report(cli, answer, "Created", answer);
  }),
).pipe(Command.withDescription("Start an entity of a kind from the configuration"));

export const send = Command.make(
  "send",
  { ...target, event: argument("event", "The event's type"), data: json("data", "The event's other fields"), seen },
  handler(async ({ event: type, data = {}, ...ref }, cli) => {
    if (!Predicate.isObject(data) || "type" in data)
      throw misuse("--data: must be a JSON object without a type, which is the <event> argument");
    const kind = await kindMeant(cli, ref.kind);
    const answer = await cli.client.post("send", { ...ref, kind, event: { type, ...data } });
    await report(cli, answer, `Sent ${type} to`, answer);
  }),
).pipe(Command.withDescription("Send an event to an entity of a kind from the configuration"));
