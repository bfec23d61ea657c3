import type { VNode } from "preact";
import { ActionButtons } from "../../actions/buttons.tsx";
import { Patch } from "../../output/diff.tsx";
import { Loaded } from "../../parts/loaded.tsx";
import type { Explanation } from "../../server/answers.ts";
import { useRead } from "../../server/reads.ts";
import { explanation, route } from "../../server/sources.ts";

/** Each look runs git. */
const restMs = 2000;

function Difference({ taskId, workspaceId }: { taskId: string; workspaceId: string }): VNode {
  // With the workspace in its key, it is read again as that changes.
  const reading = useRead({ ...route("tasks/diff", { taskId }), key: ["tasks/diff", taskId, workspaceId], restMs });
  return (
    <section class="stack tight" aria-label="Changes">
      <Loaded reading={reading}>
        {({ base, patch, truncated }) => (
          <>
            <p class="spread note">
              <span>
                Against <code>{base.slice(0, 10)}</code>, committed or not. Edits to files are not announced.
              </span>
              <button class="small" onClick={reading.again}>
                Look again
              </button>
            </p>
            {truncated && (
              <p class="notice waiting">
                The change is too large, so some of it is left out. {patch.match(/^Left out: .*/gm)?.join(". ")}
              </p>
            )}
            {patch === "" ? <p class="card empty">Nothing has changed.</p> : <Patch patch={patch} />}
          </>
        )}
      </Loaded>
    </section>
  );
}

/** The whole change in a task's checkout, committed or not. */
export function Changes({ task: { id, workspaceId } }: { task: Explanation<"task"> }): VNode {
  const workspace = useRead(workspaceId === null ? null : explanation("workspace", workspaceId)).answer;
  if (workspaceId === null) return <p class="card empty">This task has no checkout.</p>;
  if (workspace?.status !== "removed") return <Difference taskId={id} workspaceId={workspaceId} />;
  return (
    <div class="notice quiet spread">
      The checkout was removed.
      <ActionButtons entity={workspace} only={["reopen"]} />
    </div>
  );
}
