import * as Effect from "effect/Effect";
import type { EntityOf } from "../../machines/core/protocols.ts";
import type { Left } from "../../machines/core/write-off.ts";
import { leaseChart } from "../../machines/lease/lifecycle.ts";
import { driverNeeds } from "../../machines/lease/needs.ts";
import { defineKind } from "../define.ts";
import { leaseHandlers } from "./handlers.ts";
import { stakesOfLease } from "./stakes.ts";
import { viewOfLease } from "./view.ts";

function left({ context: { terms, ref, host } }: EntityOf<"lease">): Left {
  return { driver: terms.driver, ref, host };
}

export const lease = defineKind({
  ...leaseChart,
  about:
    "A compute resource from a driver, from the intent to acquire it to its end. Stopping and destroying are separate states, so that no retry turns one into the other.",
  view: viewOfLease,
  host: (tools) => ({
    handlers: leaseHandlers(tools),
    needs: () =>
      [...tools.drivers.keys()].flatMap((driver) => Object.values(driverNeeds).map((need) => ({ name: need(driver) }))),
  }),
  fixing: {
    discardEvent: (entity, { writeOff }) =>
      writeOff ? { type: "write_off", left: left(entity) } : { type: "discard" },
    stakes: (_, entity) => Effect.succeed(stakesOfLease(entity)),
  },
  retiring: {
    loss: ({ context: { ref, warm, host: own } }, host) =>
      own === host ? `all that is in ${ref ?? "what it was making"}` : warm?.host === host ? "its warm agent" : null,
    news: (entity, host) =>
      Effect.succeed(
        entity.context.host === host ? { type: "host.retired", left: left(entity) } : { type: "agent.lost" },
      ),
  },
});
