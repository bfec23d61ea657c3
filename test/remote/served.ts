import { rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { TestContext } from "vitest";
import { createMoorline } from "../../src/index.ts";
import { kill, openShell } from "../cli/program.ts";
import { freshDatabase } from "../support/database.ts";
import type { StoryFleet, StorySupervisor } from "./story.ts";

const modules = { e2b: "e2b.ts", daytona: "daytona.ts", docker: "docker/index.ts" };

/** Two processes of `moorline serve` with this driver, and a client. Their host names differ, as after a deploy. */
export async function servedFleet(
  context: TestContext,
  driver: keyof typeof modules,
  options: object,
): Promise<Omit<StoryFleet, "repository" | "left">> {
  const databaseUrl = await freshDatabase();
  const shell = openShell(context, { MOORLINE_DATABASE_URL: databaseUrl });

  async function startSupervisor(name: string): Promise<StorySupervisor> {
    await writeFile(
      join(shell.cwd, `${name}.mjs`),
      `import { ${driver}Driver as make } from "${new URL(`../../src/drivers/${modules[driver]}`, import.meta.url).href}";
       export default { host: "${name}", claimTtl: "3s", drivers: [make(${JSON.stringify(options)})] };`,
    );
    const started = await shell.serve(`--config ${name}.mjs --data-dir ${name}`);
    return {
      is: ({ pid }) => pid === started.child.pid,
      discard: () => kill(started, "SIGKILL").then(() => rm(join(shell.cwd, name), { recursive: true })),
    };
  }

  const supervisors = await Promise.all(["one", "two"].map(startSupervisor));
  const client = await createMoorline({ databaseUrl, supervise: false, dataDir: join(shell.cwd, "client") });
  context.onTestFinished(() => client.close());
  return { client, databaseUrl, supervisors, lease: { driver } };
}
