import type { VNode } from "preact";
import { Approval } from "../../actions/approval.tsx";
import { ActionButtons } from "../../actions/buttons.tsx";
import { Trouble } from "../../parts/loaded.tsx";
import { Link } from "../../parts/rows.tsx";
import { sentence, words } from "../../parts/text.ts";
import { Standing, Wait } from "../../parts/wait.tsx";
import type { Explanation, Ref } from "../../server/answers.ts";
import { useRead } from "../../server/reads.ts";
import { explanation, status } from "../../server/sources.ts";

/** Shows an entity if it needs a person, with the means to deal with it. */
function IfNeedy({ kind, id }: Ref): VNode | null {
  const reading = useRead(explanation(kind, id));
  const entity = reading.answer;
  if (reading.failure && reading.failure.code !== "not_found") return <Trouble reading={reading} />;
  if (entity?.kind === "run" && entity.approval !== null) return <Approval run={entity} />;
  if (!entity?.wait?.stuck) return null;
  return (
    <Wait wait={entity.wait}>
      <div class="spread">
        <p>
          {sentence(words(kind))} <Link kind={kind} id={id} /> is stuck
        </p>
        <ActionButtons entity={entity} />
      </div>
    </Wait>
  );
}

/** Whatever of a task needs a person: an approval, or a run, a sandbox or a checkout that is stuck. */
export function TaskAttention({ task }: { task: Explanation<"task"> }): VNode {
  const listed = useRead(status).answer?.stuck.filter(({ kind, taskId }) => taskId === task.id && kind !== "task");
  // The server lists only so many, and a shared workspace under only one of its tasks, so these two are asked.
  const own = [
    ...(task.ownerRunId === null ? [] : [{ kind: "run", id: task.ownerRunId }]),
    ...(task.workspaceId === null ? [] : [{ kind: "workspace", id: task.workspaceId }]),
  ];
  const suspects = new Map([...own, ...(listed ?? [])].map(({ kind, id }) => [`${kind} ${id}`, { kind, id }]));
  const isAtWork = task.ownerRunId !== null && task.wait?.stuck !== true;
  return (
    <>
      {!isAtWork && <Standing entity={task} />}
      {[...suspects].map(([key, suspect]) => (
        <IfNeedy key={key} {...suspect} />
      ))}
    </>
  );
}
