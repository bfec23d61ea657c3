import type { ComponentChildren, VNode } from "preact";
import { Prose } from "../parts/command.tsx";
import { code, Facts } from "../parts/facts.tsx";
import { Link } from "../parts/rows.tsx";
import { commandOf } from "../parts/run.tsx";
import { counted, fullSentence } from "../parts/text.ts";
import { Moment } from "../parts/time.tsx";
import type { Action, Explanation, Stakes } from "../server/answers.ts";

/** What a command other than a discard will do, and to what. */
export function Consequences({ verb, entity }: { verb: Action; entity: Explanation }): VNode | null {
  if (entity.kind === "task") {
    const owner = entity.ownerRunId && <Link kind="run" id={entity.ownerRunId} />;
    return (
      <>
        <p>The task is taken from run {owner}, and its next run may start.</p>
        <p class="notice waiting">That run keeps running, and keeps its sandbox. To stop it, cancel the run instead.</p>
      </>
    );
  }
  if (entity.kind === "monitor") {
    const { nextCheckAt, notes } = entity;
    return (
      <>
        <Facts facts={{ "Next check": nextCheckAt && <Moment at={nextCheckAt} />, Notes: notes }} />
        <p>The task will not be woken by it.</p>
      </>
    );
  }
  if (entity.kind !== "run") return null;
  const { taskId, hold, status, execution } = entity;
  const stopping = execution === "hosted" ? "Its host is left to stop its work." : "Its processes are ended.";
  const cancelling = status === "queued" ? "It has not started, and never will." : `${stopping} It cannot go on.`;
  return (
    <>
      <Facts facts={{ Task: taskId, Command: commandOf(entity), "On hold": hold }} />
      <p>
        {verb === "cancel"
          ? cancelling
          : "It lets go of all that it holds. Make sure that nothing it started is still at work."}
      </p>
    </>
  );
}

interface LostProps {
  readonly noun: string;
  readonly fate: string;
  readonly items: readonly ComponentChildren[];
  readonly more: number;
}

function Lost({ noun, fate, items, more }: LostProps): VNode | null {
  if (items.length === 0) return null;
  const title = `${counted(items.length + more, noun)} ${fate}`;
  return (
    <section class="lost" aria-label={title}>
      <h3>{title}</h3>
      <ul>
        {items.map((item) => (
          <li>{item}</li>
        ))}
        {more > 0 && <li class="note">and {more.toLocaleString()} more</li>}
      </ul>
    </section>
  );
}

/** What a discard would lose, by a fresh look. */
export function Losses({ stakes }: { stakes: Stakes }): VNode {
  const { kind, taskId, path, host, driver, ref, heldBy, loss, files, commits, notes, unseen } = stakes;
  const holders = heldBy.map((id) => <Link kind="run" id={id} />);

  const fileLines = files.map((file) => [code(file.path), <span class="note">{file.why}</span>]);
  const commitLines = commits.map(({ hash, subject }) => [code(hash.slice(0, 10)), <span>{subject}</span>]);
  return (
    <>
      <Facts
        facts={{
          Task: taskId,
          Path: code(path),
          Machine: host,
          Driver: driver,
          Sandbox: code(ref),
          "Held by": holders,
        }}
      />
      {loss && (
        <p>
          <Prose text={fullSentence(loss)} />
        </p>
      )}
      {kind === "workspace" && heldBy.length > 0 && (
        <p class="notice waiting">It cannot be discarded while a run holds it. End that run first.</p>
      )}
      {unseen && (
        <p class="notice waiting">
          No fresh look was possible, so there may be more to lose. <Prose text={fullSentence(unseen)} />
        </p>
      )}
      <Lost noun="file" fate="with no other copy" more={stakes.moreFiles} items={fileLines} />
      <Lost noun="commit" fate="neither pushed nor merged" more={stakes.moreCommits} items={commitLines} />
      {notes.map((note) => (
        <p>
          <Prose text={note} />
        </p>
      ))}
    </>
  );
}
