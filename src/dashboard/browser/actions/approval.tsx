import { useSignal } from "@preact/signals";
import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { Edit } from "../output/diff.tsx";
import { Verbatim } from "../parts/facts.tsx";
import { Link } from "../parts/rows.tsx";
import { Moment } from "../parts/time.tsx";
import type { Explanation } from "../server/answers.ts";
import { pacing } from "../server/pacing.ts";
import { ActionButtons, answers } from "./buttons.tsx";

/** A request can appear under a click that was meant for the one before, so at first it takes none. */
function Answers({ run }: { run: Explanation<"run"> }): VNode {
  const isNew = useSignal(true);
  useEffect(() => {
    const timer = setTimeout(() => (isNew.value = false), pacing.glanceMs);
    return () => clearTimeout(timer);
  }, [isNew]);
  return <ActionButtons entity={run} only={answers} isDisabled={isNew.value} />;
}

/** What a run's agent asks a person to allow, with the means to answer. */
export function Approval({ run, saysWhose }: { run: Explanation<"run">; saysWhose?: boolean }): VNode | null {
  if (run.approval === null) return null;
  const { id, title, tool, input, diff, askedAt, expiresAt } = run.approval;
  return (
    <section key={id} class="notice waiting approval" aria-label="Approval">
      <div class="spread">
        <div>
          <p class="note">
            {saysWhose ? ["The agent of ", <Link kind="task" id={run.taskId} />] : "The agent"} asks you to allow
          </p>
          <strong>{title}</strong>
          <p class="note">
            Tool: {tool} · asked <Moment at={askedAt} /> · denied <Moment at={expiresAt} /> if nobody answers
          </p>
        </div>
        <Answers run={run} />
      </div>
      {diff.map((change) => (
        <Edit change={change} root={run.workspacePath} />
      ))}
      {input !== null && (
        <details open={diff.length === 0}>
          <summary>Input</summary>
          <Verbatim value={input} />
        </details>
      )}
    </section>
  );
}
