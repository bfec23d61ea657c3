import type { Kind } from "../../../machines/core/protocols.ts";
import { leaseScenes, sweepScenes } from "./lease.ts";
import { remoteScenes } from "./remote.ts";
import { handoverScenes, runScenes } from "./run.ts";
import type { Scene } from "./scene.ts";
import { erasureScenes, limitScenes, poolScenes } from "./sharing.ts";
import { errandScenes, monitorScenes, signalScenes, taskScenes } from "./task.ts";
import { sourceScenes, workspaceScenes } from "./workspace.ts";

/** Between them, a kind's scenes must reach every state and transition of its machine. */
export const scenes: { readonly [K in Kind]?: readonly Scene[] } = {
  task: taskScenes,
  run: [...runScenes, ...remoteScenes],
  monitor: monitorScenes,
  signal: signalScenes,
  handover: handoverScenes,
  source: sourceScenes,
  workspace: workspaceScenes,
  lease: leaseScenes,
  sweep: sweepScenes,
  errand: errandScenes,
  limit: limitScenes,
  pool: poolScenes,
  erasure: erasureScenes,
};
