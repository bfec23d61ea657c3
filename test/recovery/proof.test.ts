import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import pg from "pg";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from "vitest";
import type { Moorline } from "../../src/index.ts";
import type { Check } from "../../src/machines/handover/proof.ts";
import { identify } from "../../src/process/identity.ts";
import { runners } from "../../src/runner/client/index.ts";
import { revoke } from "../../src/runner/state/credential.ts";
import { paths } from "../../src/runner/state/layout.ts";
import { encodeRecord, type RunnerRecord, readRecord } from "../../src/runner/state/record.ts";
import { eventually, patienceMs } from "./scene.ts";
import { makeWreck, recoverUpTo, restore, runnerFiles, steps, type Wreck } from "./wreck.ts";

let wreck: Wreck;
beforeAll(async () => {
  wreck = await makeWreck();
}, patienceMs);
beforeEach(() => restore(wreck));
afterAll(() => wreck.scene.site.close());

type Handover = NonNullable<RunnerRecord["handover"]>;

const handover = () => wreck.scene.moorline.explain({ kind: "handover", id: wreck.b });
const alterClaim = (field: string, value: unknown) =>
  wreck.scene.site.alter("run", wreck.b, `context.claim${field}`, value);
const alterEarlier = (path: string, value: unknown) => wreck.scene.site.alter("run", wreck.a, path, value);
const record = () => readRecord(wreck.runner.directory)!.record;

/** Changes the record and gives it a good checksum, so that only the proof can tell. */
function alterRecord(change: Partial<RunnerRecord>): void {
  writeFileSync(paths.record(wreck.runner.directory), encodeRecord({ ...record(), ...change }));
}

function alterHandover<Part extends "receipt" | "checkpoint">(part: Part, change: Partial<Handover[Part]>): void {
  const held = record().handover!;
  alterRecord({ handover: { ...held, [part]: { ...held[part], ...change } } });
}

const spoil: Record<Check, () => unknown> = {
  claim_missing: () => alterClaim("", null),
  claim_kind: () => alterClaim(".kind", "bootstrap_incomplete"),
  claim_expired: () => alterClaim(".expiresAt", Date.now()),
  claim_generation: () => alterClaim(".generation", 2),
  claim_owner: () => alterClaim(".owner", "another node"),

  run_runner: () => wreck.scene.site.alter("run", wreck.b, "context.runner.id", "another"),

  earlier_run_missing: () => wreck.scene.site.sql(`delete from $s.entities where kind = 'run' and id = '${wreck.a}'`),
  earlier_run_active: () =>
    alterEarlier("state", {
      status: "running",
      work: { running: { managed: { watching: "working" } } },
      custody: "keeping",
    }),
  earlier_run_scope: () => alterEarlier("context.workspace", { id: "another", path: null }),
  earlier_run_agent: () => alterEarlier("context.agent", "another"),
  earlier_run_runner: () => alterEarlier("context.runner.id", "another"),

  checkpoint_run: () => alterHandover("checkpoint", { run: wreck.a }),
  checkpoint_no_processes: () => alterHandover("checkpoint", { processes: [] }),
  checkpoint_process_alive() {
    const agent = identify(spawn("sleep", ["600"], { cwd: wreck.scene.directory, stdio: "ignore" }).pid!)!;
    alterHandover("checkpoint", { processes: [agent] });
    alterRecord({ launched: { runner: wreck.runner.process, agent } });
  },

  journal_unreadable() {
    const path = paths.record(wreck.runner.directory);
    writeFileSync(path, readFileSync(path, "utf8").replace("activated", "activatee"));
  },
  journal_changed: () => alterRecord({ credentialExpiresAt: record().credentialExpiresAt + 1 }),
  receipt_differs: () => alterHandover("receipt", { session: "another" }),
  async credential_expired() {
    const credential = { expiresAt: Date.now(), revocationEpoch: 0 };
    alterHandover("receipt", { credential });
    for (const place of ["context", "pending.call.params.handover"]) {
      await wreck.scene.site.alter("handover", wreck.b, `${place}.receipt.credential`, credential);
    }
  },
  credential_revoked: () => revoke(wreck.runner.directory, wreck.runner.process),
  program_changed: () => vi.spyOn(runners, "program").mockResolvedValue({ ...wreck.runner.program, digest: "other" }),

  cleanup_archive_pending: () => writeFileSync(paths.archiving(wreck.runner.directory), ""),
  cleanup_uncommitted: () => writeFileSync(paths.clearing(wreck.runner.directory), ""),
};

/** Lets the node go on, and checks that it is refused by `check` with nothing started, registered or written. */
async function expectRefusal(node: Moorline, check: Check, meanwhile?: () => Promise<void>): Promise<void> {
  const { scene, b } = wreck;
  const events = async () => (await node.journal({ kind: "handover", id: b })).items.map(({ event }) => event);
  const [files, before] = [runnerFiles(wreck), await events()];
  await node.node.resume();
  await meanwhile?.();

  if (check === "claim_expired" || check === "claim_owner") {
    // Such a claim is no fault of the handover's, so the run stakes another.
    await eventually(async () => (await scene.run(b)).recovery?.generation === 2);
  } else {
    const reason = check.startsWith("cleanup") ? "cleanup_quarantined" : "warm_transition_recovery_unproven";
    const run = await scene.ended(b);
    expect(run).toMatchObject({ status: "failed", reason, detail: expect.stringContaining(check) });
    if (check === "checkpoint_process_alive") expect(run.hold).not.toBeNull();
    expect(await handover()).toMatchObject({ status: "refused", refusedBy: check });
    await node.node.reconcile();
  }
  const added = (await node.journal({ kind: "handover", id: b })).items.slice(0, -before.length);
  expect(added.at(-1)).toMatchObject({ event: expect.stringMatching(/\.refused$/), detail: { check } });
  expect(added.filter(({ event }) => event.endsWith(".done"))).toEqual([]);
  expect(runnerFiles(wreck)).toEqual(files);
  expect(await scene.log(b)).toBe("");
}

describe("a recovery is refused", () => {
  // A record can have changed only since an earlier proof.
  test.for(Object.keys(spoil).filter((check) => check !== "journal_changed") as Check[])("by %s", async (check) => {
    const node = await recoverUpTo(wreck, "routing_earlier_run");
    await spoil[check]();
    await expectRefusal(node, check);
  });

  test("under a reattach claim", async () => {
    const node = await recoverUpTo(wreck, "routing_earlier_run");
    await alterClaim(".kind", "reattach_existing_runner");
    await expectRefusal(node, "claim_kind");
  });

  test("when its claim expires while it waits for the row lock", async () => {
    const { site } = wreck.scene;
    const { databaseUrl, schema } = site.kit.options;
    const node = await recoverUpTo(wreck, "routing_earlier_run");
    const host = new pg.Client(databaseUrl);
    await host.connect();
    onTestFinished(() => host.end());
    await host.query(`begin; select from ${schema}.entities where kind = 'task' for update`);
    const [{ pid }] = (await host.query("select pg_backend_pid() as pid")).rows;

    await expectRefusal(node, "claim_expired", async () => {
      const waiters = `select from pg_stat_activity where ${pid} = any(pg_blocking_pids(pid))`;
      await eventually(async () => (await site.sql(waiters)).length > 0);
      await host.query(`update ${schema}.entities
        set snapshot = jsonb_set(snapshot::jsonb, '{context,claim,expiresAt}', to_jsonb(${schema}.now_ms()))::json
        where kind = 'run' and id = '${wreck.b}'; commit`);
    });
  });
});

describe.for(steps.slice(1))("a recovery is stopped before %s", (step) => {
  test.for(["claim_generation", "journal_changed", "cleanup_uncommitted"] as const)("by %s", async (check) => {
    const node = await recoverUpTo(wreck, step);
    await spoil[check]();
    await expectRefusal(node, check);
  });
});

describe("a recovery's completion", () => {
  test.for(["0".repeat(64), undefined])("with the id %s is refused, and no turn begins", async (id) => {
    const node = await recoverUpTo(wreck, "routing_earlier_run");
    vi.spyOn(runners, "confirm").mockResolvedValue(id as string);
    await node.node.resume();
    expect(await wreck.scene.ended(wreck.b)).toMatchObject({ reason: "warm_transition_recovery_unproven" });
    expect(await handover()).toMatchObject({ status: "refused", refusedBy: "completion_id" });
    expect(record().runs.map(({ run }) => run)).toEqual([wreck.a]);
  });

  test("with the exact id lets later runs take the agent, after the claim has ended", async () => {
    const { scene, b } = wreck;
    await (await recoverUpTo(wreck, "routing_earlier_run")).node.resume();
    const { session } = await scene.ended(b);
    await alterClaim(".expiresAt", 0);
    const c = await scene.ended(await scene.promptWarm("say C"));
    expect(c).toMatchObject({ status: "succeeded", handedOverFrom: b, recovery: null });
    expect(scene.turns(session).map(({ prompt }) => prompt)).toEqual(["say A", "say B", "say C"]);
  });
});
