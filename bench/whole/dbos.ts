import { DBOS, type DBOSConfig } from "@dbos-inc/dbos-sdk";
import { output, type Workload } from "./workload.ts";

const waitSeconds = 600;

const oneWorkflow = (tuning: Partial<DBOSConfig>): Workload => ({
  async open({ url }, onDestroy) {
    const workflow = DBOS.registerWorkflow(
      async (n: number) => {
        const ref = await DBOS.runStep(async () => `sandbox-${n}`, { name: "acquire" });
        await DBOS.setEvent("running", ref);
        await DBOS.recv("result", waitSeconds);
        await DBOS.runStep(async () => onDestroy(n), { name: "destroy" });
      },
      { name: "run" },
    );
    DBOS.setConfig({
      name: "bench",
      systemDatabaseUrl: url,
      systemDatabasePoolSize: 20,
      applicationVersion: "1",
      logLevel: "error",
      ...tuning,
    });
    await DBOS.launch();
    return async (n) => {
      const workflowID = `run-${n}`;
      await DBOS.startWorkflow(workflow, { workflowID })(n);
      if ((await DBOS.getEvent(workflowID, "running", waitSeconds)) === null) throw new Error(`run ${n} never ran`);
      await DBOS.send(workflowID, output, "result");
      return workflowID;
    };
  },
  destroyed: "select from dbos.operation_outputs where workflow_uuid = $1 and function_name = 'destroy'",
  unfinished: "select from dbos.workflow_status where status = 'PENDING'",
  endState: `select (select count(*) from dbos.workflow_status where status = 'SUCCESS') runs,
    (select count(*) from dbos.operation_outputs where strpos(output, $1) > 0) outputs,
    (select count(*) from dbos.operation_outputs where function_name = 'destroy' and error is null) destroyed`,
});

export const defaultWhole: Workload = oneWorkflow({});

/** `getEvent` hears of an event only when notifications are next sent, which by default is every 10 ms. */
export const tunedWhole: Workload = oneWorkflow({ notificationCoalesceMs: 1 });
