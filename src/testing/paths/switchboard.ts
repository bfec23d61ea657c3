import type { Options } from "../../api/options.ts";
import { type Driver, DriverError, labelKeys } from "../../drivers/driver.ts";
import type { Hooks } from "../../hooks.ts";
import { fakeProvider } from "../fake-provider.ts";
import type { FarSide } from "./far-side.ts";

/** One driver, provider and set of hooks for a node, which pass each call to the far side of its tenant's path. */
export function switchboard(
  sideOf: (tenant: string) => FarSide,
  { arbiter, approveRemoval, onRunEnded, ...others }: Hooks,
  hooked: boolean,
): Required<Pick<Options, "drivers" | "providers" | "hooks">> {
  // The host's own deciders are asked, and must not throw, but it is the path that decides.
  const deciders: Hooks = {
    arbiter: (input, call) =>
      sideOf(call.tenant).bend(
        "arbiter",
        call.deliveryId,
        () => null,
        async () => {
          await arbiter?.(input, call);
          return input.proposed;
        },
      ),
    approveRemoval: (input, call) =>
      sideOf(call.tenant).bend(
        "approveRemoval",
        call.deliveryId,
        () => false,
        async () => {
          await approveRemoval?.(input, call);
          return true;
        },
      ),
  };
  const driver: Driver = {
    name: "fake",
    acquire: (call) => sideOf(call.tenant).acquire(call),
    inspect: (call) => sideOf(call.tenant).change("inspect", call, (driver, real) => driver.inspect(real)),
    stop: (call) => sideOf(call.tenant).change("stop", call, (driver, real) => driver.stop(real)),
    resume: (call) => sideOf(call.tenant).change("resume", call, (driver, real) => driver.resume(real)),
    destroy: (call) => sideOf(call.tenant).change("destroy", call, (driver, real) => driver.destroy(real)),
    list: (query) => sideOf(query.labels[labelKeys.tenant] ?? "").list(query),
  };
  // What is done in a remote sandbox is answered by the path, so its driver need only seem to have `exec`.
  const exec = () => Promise.reject(new DriverError("unavailable"));
  return {
    drivers: [driver, { ...driver, name: "remote", exec }],
    providers: [
      {
        name: "fake",
        contract: fakeProvider().contract,
        prepare: (request, signal) => sideOf(request.tenant).provider().prepare(request, signal),
        inspect: (request, signal) => sideOf(request.tenant).provider().inspect(request, signal),
        finalize: (request, signal) => sideOf(request.tenant).provider().finalize(request, signal),
        remove: (request, signal) => sideOf(request.tenant).provider().remove(request, signal),
      },
    ],
    hooks: {
      ...others,
      ...(hooked ? deciders : {}),
      // The errand's own paths are those of the notice about run `a`.
      onRunEnded: (input, call) =>
        input.runId === "a"
          ? sideOf(call.tenant).bend(
              "onRunEnded",
              call.deliveryId,
              () => undefined,
              () => onRunEnded?.(input, call),
            )
          : onRunEnded?.(input, call),
    },
  };
}
