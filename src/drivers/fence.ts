import { createHash } from "node:crypto";
import { type Driver, type DriverCall, DriverError, type ResourceCall } from "./driver.ts";
import { generationsIn } from "./generations.ts";

const timerMsMax = 2 ** 31 - 1;

/**
 * Makes a driver refuse calls that are late, abandoned or from an earlier generation, and aborts each call's signal at
 * its deadline. With a `stateDirectory`, generations outlast a restart and hold for every process that shares it.
 */
export function fenced(
  driver: Driver,
  { stateDirectory }: { readonly stateDirectory?: string | undefined } = {},
): Driver {
  const generations = generationsIn(stateDirectory);

  const admit = async (call: ResourceCall, mustLast: boolean): Promise<void> => {
    if ((await generations.advance(keyOf(call), call.generation, mustLast)) > call.generation) {
      throw new DriverError("stale", "The resource has passed to a later run.");
    }
  };

  // A call that begins work needs its generation on disk, or a stale stop could end that work. The others have
  // nothing to protect, and are how a full disk gets emptied.
  const guard =
    <Call extends ResourceCall, Answer>(method: (call: Call) => Promise<Answer>, { beginsWork = false } = {}) =>
    (given: Call): Promise<Answer> =>
      inTime(given, async (call) => {
        await admit(call, beginsWork);
        refuseIfLate(call);
        const answer = await method(call);
        if (answer === "destroyed" || answer === "gone") await generations.forget(keyOf(call));
        return answer;
      });

  return {
    name: driver.name,
    local: driver.local ?? false,
    ...(driver.usesWorkspacePath === false && { usesWorkspacePath: false }),
    acquire: (given) =>
      inTime(given, async (call) => {
        const { ref } = await driver.acquire(call);
        await admit({ ...call, ref }, true);
        return { ref };
      }),
    inspect: guard(driver.inspect.bind(driver)),
    stop: guard(driver.stop.bind(driver)),
    resume: guard(driver.resume.bind(driver), { beginsWork: true }),
    destroy: guard(driver.destroy.bind(driver)),
    list: (query) => untilAborted(query.signal, driver.list(query)),
    ...(driver.launch && { launch: guard(driver.launch.bind(driver), { beginsWork: true }) }),
    ...(driver.exec && { exec: guard(driver.exec.bind(driver), { beginsWork: true }) }),
    ...(driver.whenIdle && { whenIdle: driver.whenIdle.bind(driver) }),
  };
}

function refuseIfLate({ deadline, signal }: DriverCall): void {
  if (signal.aborted || !(Date.now() < deadline)) throw new DriverError("stale", "The call came too late.");
}

async function inTime<Call extends DriverCall, A>(call: Call, act: (call: Call) => Promise<A>): Promise<A> {
  refuseIfLate(call);
  const overdue = new AbortController();
  const timer = setTimeout(() => overdue.abort(), Math.min(call.deadline - Date.now(), timerMsMax));
  const signal = AbortSignal.any([call.signal, overdue.signal]);
  return untilAborted(signal, act({ ...call, signal })).finally(() => clearTimeout(timer));
}

/** Not every SDK takes a signal. */
function untilAborted<A>(signal: AbortSignal, work: Promise<A>): Promise<A> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new DriverError("timeout", "The call was given up before it was answered."));
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    void work.then(resolve, reject).finally(() => signal.removeEventListener("abort", giveUp));
  });
}

/** The ref is part of it, so that destroying a twin says nothing about the lease's own resource. */
const keyOf = ({ tenant, lease, ref }: ResourceCall): string =>
  createHash("sha256")
    .update(JSON.stringify([tenant, lease, ref]))
    .digest("hex");
