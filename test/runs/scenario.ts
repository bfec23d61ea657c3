import { expect } from "vitest";
import { type Kind, type Moorline, MoorlineError, type Options } from "../../src/index.ts";
import { startKit } from "../support/kit.ts";
import { query } from "../support/query.ts";

export type Start = Partial<Parameters<Moorline["runs"]["start"]>[0]>;
export type Report = Partial<Parameters<Moorline["runs"]["complete"]>[0]>;
export type Scenario = Awaited<ReturnType<typeof scenario>>;

/** As many faults as any test will meet: the far side stays broken until they are cleared. */
export const always = 1000;

/** A kit with a source `app`, and verbs that each wait for quiet. Runs are on task `t` unless they say otherwise. */
export async function scenario(options: Partial<Options> = {}) {
  const kit = await startKit(options);
  await kit.moorline.sources.define({ sourceId: "app", provider: "fake", repository: "app.git" });

  const explainer =
    <K extends Kind>(kind: K) =>
    (id = "t") =>
      kit.moorline.explain({ kind, id });
  const run = explainer("run");
  const settled = async <A>(command: Promise<A>) => {
    const answer = await command;
    await kit.quiet();
    return answer;
  };
  const start = async (input: Start = {}) => (await settled(kit.moorline.runs.start({ taskId: "t", ...input }))).runId;
  const complete = (runId: string, report: Report = {}) =>
    settled(kit.moorline.runs.complete({ runId, verdict: "done", ...report }));
  const journal = async (kind: Kind, id: string) =>
    (await kit.moorline.journal({ kind, id, limit: 500 })).items.toReversed();
  const sql = <Row extends object>(statement: string) =>
    query<Row>(kit.options.databaseUrl, statement.replaceAll("$schema", kit.options.schema));

  return {
    kit,
    driver: kit.driver,
    provider: kit.provider,
    get api() {
      return kit.moorline;
    },
    run,
    task: explainer("task"),
    lease: explainer("lease"),
    workspace: explainer("workspace"),
    monitor: explainer("monitor"),
    leaseOf: async (runId: string) => explainer("lease")((await run(runId)).leases[0]!.id),
    workspaceOf: async (runId: string) => explainer("workspace")((await run(runId)).workspaceId!),
    owner: async (taskId = "t") => (await explainer("task")(taskId)).ownerRunId!,
    stuck: async () => (await kit.moorline.status()).stuck,

    settled,
    start,
    complete,
    fail: (runId: string, permanent = false) => settled(kit.moorline.runs.fail({ runId, detail: "boom", permanent })),
    cancel: (runId: string) => settled(kit.moorline.runs.cancel(runId)),
    retry: (kind: Kind, id: string) => settled(kit.moorline.retry({ kind, id })),
    /** A whole run, from its start to its result. */
    finish: async (input: Start = {}, report: Report = {}) => {
      const runId = await start(input);
      await complete(runId, report);
      return runId;
    },
    restart: (overrides?: Partial<Options>) => settled(kit.restart(overrides)),
    /** A timer that is set during one step falls due in a later one, so a chain of timers takes several. */
    advance: async (step: string | number, steps = 1) => {
      for (let taken = 0; taken < steps; taken++) await kit.advance(step);
    },

    /** Oldest first. */
    journal,
    events: async (kind: Kind, id: string) => (await journal(kind, id)).map(({ event }) => event),
    /** The wait from an entity's last step to its next timer, by stored times alone. */
    nextInMs: async (kind: Kind, id: string) => {
      const { wait } = await kit.moorline.explain({ kind, id });
      return Date.parse(wait?.nextAt ?? "") - Date.parse((await journal(kind, id)).at(-1)?.at ?? "");
    },
    sql,
    /** Overwrites one value in an entity's stored context, as another release or a bad restore might. */
    tamper: async (kind: Kind, id: string, path: string, value: unknown) => {
      const changed = await sql(
        `update $schema.entities
         set snapshot = jsonb_set(snapshot::jsonb, '{context,${path.replaceAll(".", ",")}}', '${JSON.stringify(value)}')::json
         where kind = '${kind}' and id = '${id}' returning id`,
      );
      expect(changed).toHaveLength(1);
    },
    /** Everything that is stored about entities, as text. */
    dump: async () => {
      const tables = ["entities", "journal", "payloads", "receipts"];
      const rows = tables.map((table) => `select t::text as row from $schema.${table} t`).join(" union all ");
      return (await sql<{ row: string }>(`${rows} order by 1`)).map(({ row }) => row).join("\n");
    },
  };
}

/** The operations that a fake has been asked for, in order. */
export function operations({ calls }: { calls: readonly { operation: string }[] }): string[] {
  return calls.map(({ operation }) => operation);
}

export function callsOf<Call extends { operation: string }>({ calls }: { calls: Call[] }, operation: string): Call[] {
  return calls.filter((call) => call.operation === operation);
}

/** The refusal that a call must end in, as `code: message`, having checked that it is one printable line. */
export async function refusal(call: Promise<unknown>): Promise<string> {
  const error = await call.then(
    (answer) => expect.unreachable(`it was accepted, with ${JSON.stringify(answer)}`),
    (reason: unknown) => reason,
  );
  if (!(error instanceof MoorlineError)) throw error;
  expect(error.message).toMatch(/^[^\p{Cc}\p{Cs}]{1,600}$/u);
  return `${error.code}: ${error.message}`;
}
