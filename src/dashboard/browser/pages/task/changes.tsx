import type { VNode } from "preact";
import { Patch } from "../../output/diff.tsx";
import { Loaded } from "../../parts/loaded.tsx";
import type { Explanation } from "../../server/answers.ts";
import { useRead } from "../../server/reads.ts";
import { route } from "../../server/sources.ts";

/** Each look runs git. */
const restMs = 2000;

/** The whole change in a task's checkout, committed or not. */
export function Changes({ task: { id, workspaceId } }: { task: Explanation<"task"> }): VNode {
  const reading = useRead(workspaceId === null ? null : { ...route("tasks/diff", { taskId: id }), restMs });
  if (workspaceId === null) return <p class="card empty">This task has no checkout.</p>;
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
