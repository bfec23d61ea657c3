import type { VNode } from "preact";
import { ActionButtons } from "../../actions/buttons.tsx";
import { entityAddress } from "../../frame/addresses.ts";
import { Badge, Badges } from "../../parts/badges.tsx";
import { Path, Prose } from "../../parts/command.tsx";
import { code, Facts } from "../../parts/facts.tsx";
import { Card } from "../../parts/heading.tsx";
import { Loaded } from "../../parts/loaded.tsx";
import { words } from "../../parts/text.ts";
import { exact, Moment } from "../../parts/time.tsx";
import type { Explanation } from "../../server/answers.ts";
import { useRead } from "../../server/reads.ts";
import { explanation } from "../../server/sources.ts";
import { Runs } from "./runs.tsx";
import { Signals } from "./signals.tsx";

function Checkout({ taskId, id }: { taskId: string; id: string }): VNode {
  const reading = useRead(explanation("workspace", id));

  return (
    <Card title="Checkout" beside={reading.answer && <Badges entity={reading.answer} />}>
      <Loaded reading={reading}>
        {(workspace) => {
          const { repository, branch, path, status, wait, heldBy } = workspace;
          const isThere = status !== "removed" && status !== "retired";
          const facts = {
            Repository: code(repository),
            Branch: code(branch),
            Path: isThere && path && <Path path={path} />,
            "Why kept": wait && !wait.stuck && heldBy.length === 0 && <Prose text={wait.reason} />,
            Until: wait?.nextAt && !wait.stuck && exact(wait.nextAt),
          };
          return (
            <>
              <Facts facts={facts} />
              <div class="foot spread">
                {isThere && <a href={entityAddress("task", taskId, "changes")}>See its changes</a>}
                {!wait?.stuck && <ActionButtons entity={workspace} only={[isThere ? "discard" : "reopen"]} />}
              </div>
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

function Monitor({ id }: { id: string }): VNode {
  const reading = useRead(explanation("monitor", id));
  return (
    <Card title="Monitor" beside={reading.answer && <Badge status={reading.answer.status} />}>
      <Loaded reading={reading}>
        {(monitor) => {
          const { status, nextCheckAt, timeoutAt, notes, serviceName, scheduledBy, clearedBecause, actions } = monitor;
          const isSet = status === "scheduled";
          const facts = {
            "Next check": isSet && nextCheckAt && <Moment at={nextCheckAt} />,
            "Gives up": isSet && timeoutAt && <Moment at={timeoutAt} />,
            Notes: notes,
            Service: serviceName,
            "Set by": `the ${scheduledBy}`,
            "Why cleared": clearedBecause && words(clearedBecause),
          };
          return (
            <>
              <Facts facts={facts} />
              {actions.length > 0 && (
                <div class="foot">
                  <ActionButtons entity={monitor} />
                </div>
              )}
            </>
          );
        }}
      </Loaded>
    </Card>
  );
}

/** A task's runs as one story, and beside it what the task works in and what will wake it. */
export function Work({ task }: { task: Explanation<"task"> }): VNode {
  return (
    <div class="columns">
      <Runs taskId={task.id} />
      <div class="stack">
        {task.workspaceId !== null && <Checkout key={task.workspaceId} taskId={task.id} id={task.workspaceId} />}
        {task.monitor !== null && <Monitor id={task.id} />}
        <Signals task={task} />
      </div>
    </div>
  );
}
