import { type Driver, type DriverCall, DriverError, type ResourceCall } from "../drivers/driver.ts";
import type { DriverFailureReason } from "../machines/lease/failure.ts";
import { Faults } from "./faults.ts";

type Operation = "acquire" | "inspect" | "stop" | "resume" | "destroy" | "list";

interface FakeResource {
  state: "running" | "stopped";
  /** False hides it from `list`, and from a repeated `acquire`, as a provider's lag would. */
  listed: boolean;
  readonly labels: Readonly<Record<string, string>>;
  readonly createdAt: number;
}

/** A driver in memory, which keeps a ledger and takes faults. */
export interface FakeDriver extends Driver {
  /** What exists, by ref. Change it to play the provider. */
  readonly resources: Map<string, FakeResource>;
  /** Every call that arrived, in order, but for `list`. */
  readonly calls: ({ readonly operation: Operation; readonly ref?: string } & Omit<DriverCall, "signal">)[];
  readonly faults: Faults<Operation, DriverFailureReason>;
}

/** Tells a fake driver from a real one. */
export const isFake = (driver: Driver): driver is FakeDriver => "faults" in driver && driver.faults instanceof Faults;

/** Makes a fake driver. Several nodes can share one. */
export function fakeDriver(name = "fake"): FakeDriver {
  const resources = new Map<string, FakeResource>();
  const calls: FakeDriver["calls"] = [];
  const faults = new Faults<Operation, DriverFailureReason>((reason) => new DriverError(reason));
  const generations = new Map<string, number>();
  const acquired = new Map<string, string>();
  let made = 0;

  const handle = <A>(operation: Operation, { signal, ...call }: DriverCall & { ref?: string }, act: () => A) => {
    calls.push({ operation, ...call });
    return faults.apply(operation, call.lease, signal, () => {
      if (operation === "inspect") return act();
      const key = `${call.tenant}/${call.lease}/${call.ref}`;
      if (call.deadline < Date.now() || call.generation < (generations.get(key) ?? 0)) throw new DriverError("stale");
      generations.set(key, call.generation);
      return act();
    });
  };
  const move =
    <State extends FakeResource["state"]>(operation: Operation, state: State) =>
    (call: ResourceCall) =>
      handle(operation, call, () => {
        const resource = resources.get(call.ref);
        if (resource !== undefined) resource.state = state;
        return resource === undefined ? "gone" : state;
      });

  return {
    name,
    resources,
    calls,
    faults,
    acquire: (call) =>
      handle("acquire", call, () => {
        const key = `${call.tenant}/${call.lease}`;
        const earlier = acquired.get(key);
        if (earlier !== undefined && resources.get(earlier)?.listed) return { ref: earlier };
        const ref = `${name}-${++made}`;
        acquired.set(key, ref);
        resources.set(ref, { state: "running", listed: true, labels: call.labels, createdAt: Date.now() });
        return { ref };
      }),
    inspect: (call) => handle("inspect", call, () => resources.get(call.ref)?.state ?? "gone"),
    stop: move("stop", "stopped"),
    resume: move("resume", "running"),
    destroy: (call) => handle("destroy", call, () => (resources.delete(call.ref) ? "destroyed" : "gone")),
    list: ({ labels: wanted, signal }) =>
      faults.apply("list", wanted["moorline.lease"] ?? "", signal, () =>
        [...resources]
          .filter(
            ([, { listed, labels }]) => listed && Object.entries(wanted).every(([key, value]) => labels[key] === value),
          )
          .map(([ref, { labels, createdAt }]) => ({ ref, labels, createdAt })),
      ),
  };
}
