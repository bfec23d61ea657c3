import { type AnyStateMachine, and, assign, enqueueActions } from "xstate";
import { limits } from "../../limits.ts";
import { handlingEveryResult, ignore, refuse, send } from "../core/chart.ts";
import { derivedId } from "../core/digest.ts";
import { to, toEnsured } from "../core/protocols.ts";
import { newLease } from "../lease/protocol.ts";
import { reuseKey } from "../lease/rules.ts";
import { noteRestart } from "./adrift.ts";
import { answerAgain } from "./approval.ts";
import type { RunCalls } from "./calls.ts";
import { chart } from "./chart.ts";
import { custody } from "./custody.ts";
import { ended } from "./ended.ts";
import { finalizing } from "./finalizing.ts";
import { holderOf, placeOf } from "./leasing.ts";
import { newRun } from "./protocol.ts";
import { queued } from "./queued.ts";
import { readying } from "./readying.ts";
import { classifyRestart } from "./recovering.ts";
import { running } from "./running.ts";
import { hasLetGo, settleLeases, startMessages } from "./settlement.ts";
import { statusRegion } from "./status.ts";

const register = chart.enqueueActions(({ context, event, enqueue }) => {
  if (event.type !== "register") return;
  const { lease: id, terms, ref, host } = event;
  const lease = {
    terms,
    host,
    holder: holderOf(context),
    reuseKey: reuseKey(terms, placeOf(context)),
  };
  const leases = [...context.leases, { id, ready: { ref, generation: 1 } }];
  enqueue.assign({ leases });
  enqueue({
    type: "send",
    params: toEnsured("lease", newLease({ id, workspacePath: null, ...lease }), { type: "register", ref, lease }),
  });
  if (hasLetGo(context)) enqueue({ type: "send", params: settleLeases({ ...context, leases }).slice(-1) });
});

/**
 * `work` is the run's life: it queues, runs, finalizes and ends. `status` is what that looks like from outside, and
 * `custody` decides when it lets go of what it holds.
 */
const states = chart.createStateConfig({
  type: "parallel",
  states: {
    status: statusRegion,
    work: {
      initial: "new",
      states: {
        new: { on: { open: { target: "queued", description: "It is started" } } },
        queued,
        readying,
        running,
        finalizing,
        ended,
      },
    },
    custody,
  },
  on: {
    report: [
      { guard: ({ context, event }) => context.result?.digest === event.digest, ...ignore },
      {
        guard: "hasResult",
        actions: refuse("conflict", ({ context }) => `run ${context.id} already has a different result`),
      },
    ],
    approve: { actions: answerAgain },
    deny: { actions: answerAgain },
    recover: { guard: and(["isHosted", "hasResult"]), actions: classifyRestart },
    register: [
      { guard: ({ context, event }) => context.leases.some(({ id }) => id === event.lease), ...ignore },
      { guard: ({ context }) => context.leases.length < limits.leasesPerRunMax, actions: register },
      { actions: refuse("limit_exceeded", () => `a run may have at most ${limits.leasesPerRunMax} leases`) },
    ],
    succeed: {
      actions: enqueueActions(({ context, event: { wake }, enqueue }) => {
        const { reason, notes, attempt, startKey: key } = wake;
        const id = derivedId("run", context.id, key);
        const successor = newRun({
          ...context,
          id,
          key,
          spec: { ...context.spec, cause: wake.key },
          wake: { reason, notes, attempt },
          retryOf: null,
        });
        enqueue({ type: "copy", params: { kind: "run", name: "input", from: context.id, to: id } });
        enqueue({ type: "send", params: startMessages(successor, "queue") });
      }),
    },
    // A run that ended while its workspace was being bound must still let go of it.
    "workspace.bound": {
      actions: [
        assign({ workspace: ({ event }) => ({ id: event.workspace, path: null }) }),
        send(({ context, event }) =>
          context.released ? to("workspace", event.workspace, { type: "release", run: context.id }) : null,
        ),
      ],
    },
    // News that comes after the run has moved on.
    admit: ignore,
    disown: ignore,
    "host.retired": ignore,
    // A node that cannot read the workspace puts off the source's `hold`, which the run's `release` can then overtake.
    "workspace.*": {
      actions: send(({ context: { id, workspace, released, startedAt }, event }) =>
        event.type === "workspace.ready" && workspace !== null && released && startedAt === null
          ? to("workspace", workspace.id, { type: "release", run: id })
          : null,
      ),
    },
    "export.*": ignore,
    "lease.ready": { actions: noteRestart },
    "lease.*": ignore,
    "handover.*": ignore,
  },
});

export const runMachine: AnyStateMachine = chart.createMachine({
  id: "run",
  description: [
    "A run waits for its task, and then gets its workspace, its turn under any limit, and its leases. It sets a new checkout up.",
    "If it is hosted, the host executes it and reports. If it is managed, Moorline spawns a runner and watches it.",
    "With a result, it exports its workspace, makes its one decision about the task, and ends as `committed`.",
    "Only then does it let go of what it holds.",
    "A run that is cancelled, times out or fails before it has a result ends as `unreported`.",
  ].join("\n"),
  context: ({ input }) => input,
  ...handlingEveryResult<RunCalls>()(states),
});
