import { createMoorline, startPostgres } from "moorline";

// A private Postgres, so that this needs no setting. In a server, pass your own database's URL.
const postgres = await startPostgres({ directory: ".moorline/postgres" });
const moorline = await createMoorline({ databaseUrl: postgres.url });

try {
  // The run gets a sandbox and executes in it. If this process dies now, the next one carries on.
  const { runId } = await moorline.runs.start({
    taskId: "greet",
    command: ["echo", "Hello from a sandbox"],
    disposition: "destroy",
  });
  const run = await moorline.waitFor({ kind: "run", id: runId, status: "succeeded" });
  console.log((await moorline.runs.log({ runId })).text.trim());

  // An agent says when its task is done. A plain command does not, so we do.
  await moorline.tasks.update({ taskId: "greet", status: "done" });

  // Nobody has to remember to destroy the sandbox.
  for (const { id } of run.leases) {
    const lease = await moorline.waitFor({ kind: "lease", id, status: "released" });
    console.log(`The run ${run.status}, and its sandbox is ${lease.resource}`);
  }
} finally {
  await moorline.close();
  await postgres.stop();
}
