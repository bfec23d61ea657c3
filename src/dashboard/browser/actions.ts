import type { Action } from "../../kinds/core/view.ts";
import type { Explanation } from "../../kinds/index.ts";
import { describe, post } from "./api.ts";
import { fill, h } from "./dom.ts";
import { sentence } from "./parts.ts";

interface Command {
  readonly label: string;
  readonly path: string;
  /** The input's name for the id. Without one, the input is the kind and the id. */
  readonly idAs?: string;
  /** What cannot be undone. The operator is asked first. */
  readonly warning?: string;
}

const commands: Readonly<Record<Action, Command>> = {
  approve: { label: "Approve", path: "runs/approve", idAs: "runId" },
  deny: { label: "Deny", path: "runs/deny", idAs: "runId" },
  retry: { label: "Retry", path: "retry" },
  reopen: { label: "Reopen", path: "reopen" },
  trigger: { label: "Trigger", path: "monitors/trigger", idAs: "taskId" },
  cancel: { label: "Cancel", path: "runs/cancel", idAs: "runId", warning: "Its work is stopped, and cannot go on." },
  resolve: {
    label: "Resolve",
    path: "runs/resolve",
    idAs: "runId",
    warning: "It lets go of all that it holds. Make sure that nothing it started is still at work.",
  },
  release: {
    label: "Release",
    path: "tasks/release",
    idAs: "taskId",
    warning: "The task is taken from the run that owns it, and the next run may start.",
  },
  clear: {
    label: "Clear",
    path: "monitors/clear",
    idAs: "taskId",
    warning: "The task will not be woken by it.",
  },
  discard: { label: "Discard", path: "discard", warning: "Whatever only it holds is lost for good." },
};

/** Opens with the focus on the harmless answer. */
function confirmed({ label, warning }: Command, entity: Explanation): Promise<boolean> {
  const { kind, id } = entity;
  const shown = kind === "workspace" ? entity.reason : entity.wait?.reason;
  const dialog = h(
    "dialog",
    { class: "card", "aria-labelledby": "question" },
    h("h2", { id: "question" }, `${label} this ${kind}?`),
    h("p", { class: "id" }, id),
    shown && h("p", {}, sentence(shown)),
    h("p", {}, warning),
    h(
      "form",
      { method: "dialog" },
      h("button", { autofocus: true }, "Go back"),
      h("button", { class: "danger solid", value: "yes" }, `${label} ${kind}`),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}

/** The button for an action. It says in `outcome` how the command was answered; the effects arrive as changes. */
export function actionButton(action: Action, entity: Explanation, outcome: HTMLElement): HTMLElement {
  const command = commands[action];
  const { label, path, idAs, warning } = command;
  // As of when the button was drawn, however long its question then stays open.
  const { kind, id, seen } = entity;
  const target = idAs === undefined ? { kind, id } : { [idAs]: id };
  const act = async () => {
    if (warning !== undefined && !(await confirmed(command, entity))) return;
    fill(outcome);
    try {
      await post(path, { ...target, ...(action === "retry" || action === "reopen" ? {} : { seen }) });
      fill(outcome, h("p", { class: "toast good" }, `${label} was accepted.`));
    } catch (error) {
      fill(outcome, h("p", { class: "notice bad" }, sentence(describe(error))));
    }
  };
  return h("button", { class: warning === undefined ? "solid" : "danger", click: act }, label);
}
