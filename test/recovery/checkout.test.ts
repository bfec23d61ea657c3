import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { makeProject } from "../support/git.ts";
import { inLockstep } from "./lockstep.ts";
import { eventually } from "./scene.ts";

describe("a handover in a git checkout whose node is killed", () => {
  const story = inLockstep();

  for (const point of ["after attach", "after activate", "after confirm"]) {
    for (const fate of ["alive", "dead"]) {
      story(`${point}, with its runner ${fate}, goes on in that checkout with its files`, async (scene, node) => {
        const { moorline, name: sourceId } = scene;
        await moorline.sources.define({ sourceId, repository: makeProject(scene.directory).repository });
        const a = await scene.ended(
          await scene.promptWarm("write a.txt edited\nwrite new.txt untracked", { sourceId }),
        );
        const id = await scene.holdAt(point, () => scene.promptWarm("write b.txt second", { sourceId }));
        await node.stop();
        if (fate === "dead") {
          await scene.killRunner(a.id);
          await eventually(() => scene.processes().length === 0);
        }
        await node.start();

        const { workspaceId, workspacePath, session } = a;
        const b = await scene.ended(id);
        expect(b).toMatchObject({ status: "succeeded", handedOverFrom: a.id, session, workspaceId, workspacePath });
        expect(b.recovery?.kind).toBe(fate === "dead" ? "resume_dead_runner" : undefined);
        expect(scene.turns(session)).toHaveLength(2);
        const files = ["a.txt", "new.txt", "b.txt"].map((name) => readFileSync(join(workspacePath!, name), "utf8"));
        expect(files).toEqual(["edited\n", "untracked\n", "second\n"]);
        expect(await moorline.explain({ kind: "workspace", id: workspaceId! })).toMatchObject({
          status: "ready",
          generation: 1,
          heldBy: [],
        });
      });
    }
  }
});
