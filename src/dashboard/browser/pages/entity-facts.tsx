import type { ComponentChildren } from "preact";
import { Badge } from "../parts/badges.tsx";
import { Path } from "../parts/command.tsx";
import { code, type FactList, Facts, Verbatim } from "../parts/facts.tsx";
import { Link } from "../parts/rows.tsx";
import { commandOf, usageOf } from "../parts/run.tsx";
import { sentence, words } from "../parts/text.ts";
import { exact, Moment } from "../parts/time.tsx";
import type { Explanation } from "../server/answers.ts";

/** The fields that name other entities, with the kind of each. */
const relations: Readonly<Record<string, string>> = {
  taskId: "task",
  parentTaskId: "task",
  tasks: "task",
  openTasks: "task",
  ownerRunId: "run",
  runId: "run",
  heldBy: "run",
  retryOf: "run",
  fromRunId: "run",
  handedOverFrom: "run",
  leaseId: "lease",
  workspaceId: "workspace",
  sourceId: "source",
};

const linksShownMax = 5;

function links(kind: string, ids: string | readonly string[] | null, most = linksShownMax): ComponentChildren[] {
  const all = [ids || []].flat();
  const shown = all.slice(-most).map((id) => <Link kind={kind} id={id} />);
  return all.length > most ? [...shown, <span class="note">and {all.length - most} more, in the details</span>] : shown;
}

/** What an operator asks first: whose it is, what it is, and where. */
export function keyFactsOf(entity: Explanation): FactList {
  switch (entity.kind) {
    case "task": {
      const { id, assignee, ownerRunId, workspaceId, monitor, parentTaskId, createdAt } = entity;
      return {
        Agent: assignee,
        "Owned by": links("run", ownerRunId),
        Workspace: links("workspace", workspaceId),
        Monitor: monitor && [links("monitor", id), <Badge status={monitor.status} />],
        Parent: links("task", parentTaskId),
        Created: <Moment at={createdAt} />,
      };
    }
    case "run":
      return {
        Task: links("task", entity.taskId),
        Command: commandOf(entity),
        Agent: entity.agent,
        Workspace: links("workspace", entity.workspaceId),
        Leases: entity.leases.map(({ id, resource }) => [links("lease", id), <Badge status={resource} />]),
        "Exit code": entity.exitCode,
        Used: usageOf(entity),
      };
    case "workspace":
      return {
        Tasks: links("task", [...new Set([...entity.tasks, ...entity.openTasks])]),
        Repository: code(entity.repository),
        Branch: code(entity.branch),
        Path: entity.path && <Path path={entity.path} />,
        "Held by": links("run", entity.heldBy),
      };
    case "lease": {
      const { taskId, runId, driver, ref } = entity;
      return { Task: links("task", taskId), Run: links("run", runId), Driver: driver, Sandbox: code(ref) };
    }
    default:
      return { Task: "taskId" in entity && links("task", entity.taskId) };
  }
}

const shownElsewhere = "kind id status state since wait actions seen context runs moreRuns monitor approval command";
const verbatimFields = ["answer", "prompt", "payload", "text", "spec"];

function valueOf(field: string, value: unknown): ComponentChildren {
  const kind = relations[field];
  if (value === null || value === undefined) return null;
  if (kind !== undefined) return links(kind, value as string | string[], Infinity);
  if (verbatimFields.includes(field)) return <Verbatim value={value} />;
  if (typeof value === "string") return /(At|Until)$/.test(field) ? exact(value) : value;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (Array.isArray(value)) return value.map((each) => <div>{valueOf(field, each)}</div>);
  return typeof value === "object" ? <Facts facts={labelled(Object.entries(value))} /> : (value as number);
}

function labelled(fields: readonly (readonly [string, unknown])[]): FactList {
  const label = (field: string) => sentence(words(field.replace(/Id$/, "")));
  return Object.fromEntries(fields.map(([field, value]) => [label(field), valueOf(field, value)]));
}

/** Every field that has a value and no better place. */
export function detailsOf(entity: Explanation): FactList {
  const fields = Object.entries(entity).filter(([field]) => !shownElsewhere.split(" ").includes(field));
  const above = keyFactsOf(entity);
  // Above, a long list is cut short.
  const isNew = ([label, value]: [string, ComponentChildren]) =>
    !(label in above) || (Array.isArray(value) && value.length > linksShownMax);
  return Object.fromEntries(Object.entries(labelled(fields)).filter(isNew));
}
