import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "vitest";
import { createMoorline } from "../../src/index.ts";
import { kill, openShell } from "../cli/program.ts";
import { MockDaytona } from "../drivers/support/daytona.ts";
import { MockE2b } from "../drivers/support/e2b.ts";
import { reach, serve } from "../drivers/support/service.ts";
import { freshDatabase } from "../support/database.ts";
import { playStory, type StorySupervisor } from "./story.ts";

test.for([
  { driver: "e2b", makeMock: () => new MockE2b() },
  { driver: "daytona", makeMock: () => new MockDaytona() },
])("a task outlives its supervisor and its sandbox, on the mock of $driver", ({ driver, makeMock }, context) =>
  playStory(async (project) => {
    const [mock, databaseUrl] = [await serve(makeMock()), await freshDatabase()];
    const shell = openShell(context, { MOORLINE_DATABASE_URL: databaseUrl });
    await writeFile(
      join(shell.cwd, "config.mjs"),
      `import { ${driver}Driver as make } from "${new URL(`../../src/drivers/${driver}.ts`, import.meta.url).href}";
       export default { claimTtl: "3s", drivers: [make(${JSON.stringify(reach(mock))})] };`,
    );
    async function startSupervisor(dataDir: string): Promise<StorySupervisor> {
      const started = await shell.serve(`--config config.mjs --data-dir ${dataDir}`);
      return {
        is: ({ pid }) => pid === started.child.pid,
        discard: () => kill(started, "SIGKILL").then(() => rm(join(shell.cwd, dataDir), { recursive: true })),
      };
    }
    const supervisors = await Promise.all(["one", "two"].map(startSupervisor));
    const client = await createMoorline({ databaseUrl, supervise: false, dataDir: join(shell.cwd, "client") });
    context.onTestFinished(() => client.close());
    return {
      client,
      database: { databaseUrl, schema: "moorline" },
      supervisors,
      lease: { driver },
      repository: project.origin,
      left: async () => [...mock.sandboxes.keys()],
    };
  }),
);
