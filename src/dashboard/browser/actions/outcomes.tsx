import type { VNode } from "preact";
import { useEffect } from "preact/hooks";
import { Prose } from "../parts/command.tsx";
import { Link } from "../parts/rows.tsx";
import { fullSentence, sentence, words } from "../parts/text.ts";
import { pacing } from "../server/pacing.ts";
import { type Source, useRead } from "../server/reads.ts";
import { get } from "../server/request.ts";
import { type Attempt, attempts, dismiss } from "./attempts.ts";
import { type Aftermath, verdictOn } from "./verdict.ts";

function aftermathOf({ number, target: { kind, id }, version = Infinity }: Attempt): Source<Aftermath> {
  return {
    key: ["aftermath", number, id],
    async load() {
      const { items } = await get("journal", { kind, id, limit: 500 });
      const entries = items.filter((entry) => entry.version > version).reverse();
      return { entries, entity: await get("explain", { kind, id }) };
    },
  };
}

function Outcome({ attempt }: { attempt: Attempt }): VNode {
  const { kind, id } = attempt.target;
  const isSent = attempt.phase === "answered" || attempt.phase === "failed";
  const { tone, headline, detail } = verdictOn(attempt, useRead(isSent ? aftermathOf(attempt) : null).answer);
  useEffect(() => {
    const timer =
      tone === "good" || tone === "quiet" ? setTimeout(() => dismiss(attempt), pacing.goodNewsMs) : undefined;
    return () => clearTimeout(timer);
  }, [tone]);
  return (
    <div class={`notice outcome ${tone}`}>
      <strong>{headline}</strong>
      {attempt.phase !== "pending" && (
        <button class="small" aria-label="Dismiss" onClick={() => dismiss(attempt)}>
          ×
        </button>
      )}
      {detail && (
        <p>
          <Prose text={fullSentence(detail)} />
        </p>
      )}
      <p class="note">
        {sentence(words(kind))} <Link kind={kind} id={id} />
      </p>
    </div>
  );
}

/** What came of the operator's commands. Each follows its entity, from any page, and stays while it needs attention. */
export function Outcomes(): VNode {
  return (
    <div class="outcomes" role="status" aria-label="Outcomes">
      {attempts.value.map((attempt) => (
        <Outcome key={attempt.number} attempt={attempt} />
      ))}
    </div>
  );
}
