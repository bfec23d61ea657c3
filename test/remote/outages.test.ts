import { randomBytes } from "node:crypto";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { startProxy } from "../../chaos/proxy.ts";
import { storeLimits } from "../../src/limits.ts";
import { sh } from "../support/git.ts";
import { query } from "../support/query.ts";
import { site } from "./site.ts";

const hosted = { sourceId: "app", disposition: "destroy", checkout: "sandbox" } as const;

test.for(["before", "after"] as const)(
  "losing the database %s any statement of an export, a checkout or a removal costs no attempt",
  async (when) => {
    const s = await site();
    const proxy = await startProxy(s.databaseUrl);
    onTestFinished(() => proxy.close());
    await s.replaceNode({ databaseUrl: proxy.url });

    // Each cut comes a statement later than the last, so a call that starts over meets one at every step.
    let [cuts, since] = [0, 0];
    const statement = { test: (text: string) => text.includes(".chunks") && since++ === cuts };
    const cutAgain = () => proxy.cutAt(statement, when).then(() => void (([cuts, since] = [cuts + 1, 0]), cutAgain()));
    void cutAgain();
    const underCuts = async <A>(work: () => Promise<A>) => {
      [cuts, since] = [0, 0];
      const result = await work();
      expect(cuts).toBeGreaterThan(2);
      return result;
    };
    const begin = async () => {
      const id = await s.start(hosted);
      return s.api.waitFor({ kind: "run", id, status: "running" });
    };
    const end = async (runId: string) => {
      await s.api.runs.complete({ runId, verdict: "needs_review" });
      return (await s.ended(runId)).status;
    };

    // It is too large to be read in one go, so a cut also comes while git is taking its pack.
    const bytes = randomBytes(3 * storeLimits.chunkBytesMax);
    const first = await begin();
    writeFileSync(join(first.workspacePath!, "large"), bytes);
    sh(first.workspacePath!, "git add large; git commit -qm Large");
    expect(await underCuts(() => end(first.id))).toBe("succeeded");

    const second = await underCuts(begin);
    expect(readFileSync(join(second.workspacePath!, "large")).equals(bytes)).toBe(true);
    sh(second.workspacePath!, "git push -q origin HEAD:main");
    cuts = Infinity;
    await end(second.id);

    await underCuts(async () => {
      await s.api.tasks.update({ taskId: "t", status: "done" });
      await s.api.waitFor({ kind: "workspace", id: second.workspaceId!, status: "removed" });
    });
    const failures = "select kind, event from moorline.journal where event->>'type' ~ 'failed|adrift'";
    expect(await query(s.databaseUrl, failures)).toEqual([]);
  },
);
