import { and, assign, enqueueActions } from "xstate";
import { derivedId } from "../core/digest.ts";
import type { Message, Moment } from "../core/entity.ts";
import { to, toNew } from "../core/protocols.ts";
import { driverFailures } from "../lease/failure.ts";
import { type Holder, newLease } from "../lease/protocol.ts";
import { reuseKey, spareKey } from "../lease/rules.ts";
import { type Demand, demand } from "../limit/demand.ts";
import { gates, isGated } from "../limit/gates.ts";
import { chart, conclude } from "./chart.ts";
import { failed } from "./outcomes.ts";
import type { RunContext, Slot } from "./protocol.ts";
import { runWaits } from "./waits.ts";

export function placeOf({ task, workspace, host, inSandbox }: RunContext): Parameters<typeof reuseKey>[1] {
  const { id = null, path = null } = workspace ?? {};
  return { task, workspace: id, path: inSandbox ? id : path, host };
}

export function holderOf({ id: run, agent, task, spec: { priority } }: RunContext): Holder {
  return { run, agent, task, ...(priority && { priority }) };
}

function wantsOf(context: RunContext, moment: Moment): Demand["leases"] {
  return context.spec.leases.map((terms, index) => {
    if (context.leases[index]?.id) return null;
    const { driver } = terms;
    const spare = isGated(moment, gates.pool(driver)) ? spareKey(terms) : null;
    return { driver, reuseKey: reuseKey(terms, placeOf(context)), spareKey: spare };
  });
}

export function demandOf(context: RunContext, moment: Moment): Demand {
  const { agent, host, spec, workspace } = context;
  const drivers = spec.leases.map(({ driver }) => driver);
  return demand({
    agent,
    host,
    run: { drivers, isManaged: spec.execution !== "hosted", hasCheckout: Boolean(workspace?.path) },
    leases: wantsOf(context, moment),
    isPatient: isGated(moment, gates.limits),
  });
}

const needsNoTurn = ({ context, event }: { context: RunContext; event: Moment }) =>
  !isGated(event, gates.limits) && wantsOf(context, event).every((want) => !want?.reuseKey && !want?.spareKey);

function withSlot({ leases }: RunContext, lease: string, slot: Slot): Slot[] {
  return leases.map((other) => (other.id === lease ? slot : other));
}

/** Asks for each missing lease: a kept one or a spare, if one was found for it, or else a new one. */
const requestLeases = chart.enqueueActions(({ context, event, enqueue }) => {
  const given = event.type === "awaitTurn.done" ? event : null;
  const [holder, host] = [holderOf(context), given?.host ?? context.host];
  const request = (params: Message) => {
    enqueue({ type: "send", params });
    return { id: params.id, ready: null };
  };
  let { leasesMade } = context;
  const leases = context.leases.map((slot, index) => {
    const [terms, found] = [context.spec.leases[index], given?.found[index]];
    if (slot.id !== null || terms === undefined) return slot;
    if (typeof found === "string") return request(to("lease", found, { type: "take", holder, terms }));
    const lease = newLease({
      id: derivedId("lease", context.id, leasesMade++),
      terms,
      holder,
      host,
      reuseKey: reuseKey(terms, placeOf(context)),
      workspacePath: context.workspace?.path ?? null,
    });
    return request(toNew("lease", lease, found ? { type: "inherit", spare: found } : { type: "open" }));
  });
  enqueue.assign({ leases, leasesMade, host });
});

/** A host's own agent is in a remote sandbox of ours only if its checkout is. */
const takeLease = chart.assign(({ context, event }) => {
  if (event.type !== "lease.ready") return {};
  const { lease, ref, generation, host, warm, remote } = event;
  const leases = withSlot(context, lease, { id: lease, ready: { ref, generation } });
  if (context.leases[0]?.id !== lease) return { leases };
  const isInside = remote && (context.spec.execution !== "hosted" || context.inSandbox !== undefined);
  return { leases, warm, host: host ?? context.host, ...(isInside && { remote }) };
});

export const leasing = chart.createStateConfig({
  initial: "arriving",
  on: {
    "lease.ready": { actions: takeLease },
    "lease.refused": {
      target: ".arriving",
      actions: assign(({ context, event }) => ({
        leases: withSlot(context, event.lease, { id: null, ready: null }),
        stateLost: context.stateLost || event.stateLost,
      })),
    },
    "lease.failed": {
      target: "#unreported",
      actions: enqueueActions(({ event: { reason }, enqueue }) => {
        const { message, remedy } = driverFailures[reason];
        enqueue(conclude(failed(reason, message, remedy === "fix" ? "nothing" : "retry")));
      }),
    },
  },
  states: {
    arriving: {
      description: "Is there a limit, or a sandbox that it could have?",
      always: [{ guard: needsNoTurn, description: "There is neither", target: "acquiring" }, { target: "in_line" }],
    },
    in_line: {
      description: "Waits for its turn, and any kept or spare sandbox",
      tags: "unadmitted",
      meta: { wait: runWaits.turn },
      entry: { type: "awaitTurn", params: ({ context, event }) => demandOf(context, event) },
      on: { "awaitTurn.done": { target: "acquiring", description: "Its turn has come" } },
    },
    acquiring: {
      description: "Asks for each lease, and waits for them all",
      entry: requestLeases,
      always: [
        {
          guard: and(["hasEveryLease", "hasNothingToReady"]),
          description: "Its sandboxes are ready",
          target: "#running",
        },
        { guard: "hasEveryLease", description: "Its checkout is not", target: "#readying" },
      ],
    },
  },
});
