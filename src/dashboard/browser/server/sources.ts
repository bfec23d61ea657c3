// What more than one page reads.
import type { Kind } from "../../../machines/core/protocols.ts";
import { setClock } from "../parts/time.tsx";
import type { Answers, Explanation, JournalEntry, Page, Status } from "./answers.ts";
import type { Source } from "./reads.ts";
import { get, type Query } from "./request.ts";

const pageSizeMax = 500;

/** One route's answer. */
export function route<Route extends keyof Answers>(
  name: Route,
  query: Query = {},
  follows: readonly string[] = [],
): Source<Answers[Route]> {
  return { key: [name, query], load: () => get(name, query), follows: () => follows };
}

export const status: Source<Status> = {
  key: ["status"],
  follows: "everything",
  async load() {
    const answer = await get("status");
    setClock(answer.now);
    return answer;
  },
};

export function explanation<K extends Kind = Kind>(kind: K | (string & {}), id: string): Source<Explanation<K>> {
  return {
    key: ["explain", kind, id],
    load: () => get("explain", { kind, id }) as Promise<Explanation<K>>,
    // A place in line moves as other runs do.
    follows: (entity: Explanation) => (entity.kind === "run" && entity.line !== null ? ["run", "limit"] : []),
  };
}

/** The newest `count` of a task's runs or signals, however many pages that takes. */
export function newestOfTask(kind: "run" | "signal", taskId: string, count: number): Source<Page> {
  return {
    key: ["newest", kind, taskId, count],
    follows: () => [kind],
    async load() {
      let all: Page = { items: [], nextCursor: null };
      do {
        const limit = Math.min(count - all.items.length, pageSizeMax);
        const { items, nextCursor } = await get("list", { kind, taskId, limit, cursor: all.nextCursor });
        all = { items: [...all.items, ...items], nextCursor };
      } while (all.nextCursor !== null && all.items.length < count);
      return all;
    },
  };
}

/** The newest `count` entries of a journal, likewise. */
export function journal(
  kind: string,
  id: string,
  count: number,
): Source<{ readonly entries: readonly JournalEntry[]; readonly hasOlder: boolean }> {
  return {
    key: ["journal", kind, id, count],
    async load() {
      const entries: JournalEntry[] = [];
      let before: number | null = null;
      do {
        const limit = Math.min(count - entries.length, pageSizeMax);
        const page: Answers["journal"] = await get("journal", { kind, id, limit, before });
        entries.push(...page.items);
        before = page.nextBefore;
      } while (before !== null && entries.length < count);
      return { entries, hasOlder: before !== null };
    },
  };
}
