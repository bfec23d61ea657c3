import { cpSync, lstatSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import type { Moorline } from "../../src/index.ts";
import type { Runner } from "../../src/machines/run/runner.ts";
import { endProcesses } from "../../src/process/end.ts";
import { runners } from "../../src/runner/client/index.ts";
import { eventually, Scene } from "./scene.ts";
import { Site } from "./site.ts";

/** The steps of a recovery, each of which makes the proof again. */
export const steps = ["routing_earlier_run", "routing_new_run", "bootstrapping", "spawning", "authenticating"] as const;
export type Step = (typeof steps)[number];

const tables = ["entities", "schedule", "journal", "payloads", "receipts"];
const copy = (from: string, to: string) =>
  cpSync(from, to, { recursive: true, filter: (path) => !lstatSync(path).isSocket() });

/** What killing a real node and its runner left of an activated handover from run `a` to run `b`. */
export interface Wreck {
  readonly scene: Scene;
  readonly a: string;
  readonly b: string;
  readonly runner: Runner;
}

/** Makes the wreck, and keeps a copy of its rows and files. */
export async function makeWreck(): Promise<Wreck> {
  const site = await Site.open();
  const scene = new Scene(site, "wreck");
  await site.startNode();
  const { id: a } = await scene.ended(await scene.promptWarm("say A"));
  const b = await scene.holdAt("after activate", () => scene.promptWarm("say B"));
  await site.stopNode();
  const runner = await scene.killRunner(a);
  await eventually(() => scene.processes().length === 0);

  await site.sql(tables.map((table) => `create table $s.saved_${table} as table $s.${table}`).join(";"));
  copy(site.kit.options.dataDir, `${site.kit.options.dataDir}.saved`);
  return { scene, a, b, runner };
}

/** Puts rows and files back as the kills left them. */
export async function restore({ scene: { site } }: Wreck): Promise<void> {
  const { dataDir } = site.kit.options;
  await endProcesses({ directory: dataDir }, { graceMs: 0 });
  await site.sql(
    tables.map((table) => `delete from $s.${table}; insert into $s.${table} table $s.saved_${table}`).join(";"),
  );
  rmSync(dataDir, { recursive: true });
  copy(`${dataDir}.saved`, dataDir);
}

/**
 * Starts a node in this process, and leaves it drained just before `step`. Once resumed, it drains itself again if
 * it comes to stake a second claim.
 */
export async function recoverUpTo({ scene, b }: Wreck, step: Step): Promise<Moorline> {
  const starting = scene.site.kit.startNode({ supervise: true });
  const drain = async () => (await starting).node.drain();
  const real = { ...runners };
  let [claims, proofs] = [0, 0];
  vi.spyOn(runners, "examine").mockImplementation(async (...args) => {
    if (++claims > 1 || step === steps[0]) await drain();
    return real.examine(...args);
  });
  vi.spyOn(runners, "readHandover").mockImplementation(async (...args) => {
    if (++proofs === steps.indexOf(step)) await drain();
    return real.readHandover(...args);
  });
  onTestFinished(async () => {
    await (await starting).close();
    vi.restoreAllMocks();
  });
  await eventually(async () => (await scene.moorline.explain({ kind: "handover", id: b })).state.includes(step));
  return starting;
}

/** Every runner's directory, byte for byte. */
export function runnerFiles({ scene }: Wreck): Record<string, string> {
  const root = join(scene.site.kit.options.dataDir, "runners");
  const read = (path: string) => (lstatSync(path).isFile() ? readFileSync(path, "latin1") : "");
  const names = readdirSync(root, { recursive: true, encoding: "utf8" });
  return Object.fromEntries(names.map((name) => [name, read(join(root, name))]));
}
