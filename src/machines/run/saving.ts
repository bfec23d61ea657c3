import { and, assign, not } from "xstate";
import { ignore, send } from "../core/chart.ts";
import { to } from "../core/protocols.ts";
import { workspaceFailure } from "../workspace/failure.ts";
import { adrift, noteTrouble } from "./adrift.ts";
import { atCheckout } from "./at-runner.ts";
import { chart } from "./chart.ts";
import { tellOfLoss } from "./settlement.ts";
import { runWaits } from "./waits.ts";

const noteFailure = chart.assign(({ context, event }) =>
  event.type === "save.failed" ? { attempts: context.attempts + 1, failure: event.failure, unsaved: event.risks } : {},
);

/** Nothing is left to export. A result that was not yet committed rested on work that is gone. */
const loseWork = chart.enqueueActions(({ context, enqueue }) => {
  const { result, decision } = context;
  enqueue.assign({
    exported: true,
    unsaved: [],
    failure: result !== null && decision === null ? "sandbox_lost" : null,
  });
  enqueue({ type: "send", params: tellOfLoss(context) });
});

/** The export of a checkout in a sandbox, however the run went. A sandbox that is out of reach costs no attempt. */
export const saving = chart.createStateConfig({
  description: "Exports the checkout from its sandbox",
  tags: "workspace_finalizing",
  initial: "calling",
  states: {
    calling: {
      meta: { wait: runWaits.export },
      entry: {
        type: "save",
        params: ({ context }) => ({ ...atCheckout(context), baseCommit: context.checkout?.baseCommit ?? "" }),
      },
      on: {
        "save.done": {
          description: "Exported",
          target: "#observed",
          actions: [
            assign({ exported: true, attempts: 0, failure: null, unsaved: [] }),
            send(
              ({ context: { workspace }, event: { head, branch } }) =>
                workspace && to("workspace", workspace.id, { type: "sandbox.saved", head, branch }),
            ),
          ],
        },
        "save.failed": [
          { guard: "mayExportAgain", target: "#retryable_failure", actions: noteFailure },
          { target: "#giving_up", actions: noteFailure },
        ],
        "save.adrift": { target: "adrift", actions: noteTrouble("save") },
        // It is ending already, and its work is still wanted. Once the export has met trouble, a cancel calls it off.
        cancel: { guard: and([not("hasResult"), not({ type: "wasAdriftIn", params: { call: "save" } })]), ...ignore },
      },
    },
    adrift: {
      ...adrift,
      always: [
        { guard: "isSandboxGone", target: "#giving_up", actions: loseWork },
        {
          guard: "isSandboxBeyondHelp",
          target: "#giving_up",
          actions: assign({ failure: workspaceFailure("provider", "export_incomplete") }),
        },
      ],
      on: { "reach.done": "calling" },
    },
  },
});
