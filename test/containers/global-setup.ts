import type { TestProject } from "vitest/node";
import { startDocker } from "./docker.ts";
import { type Engine, startEngine } from "./engine.ts";
import { startPodman } from "./podman.ts";

declare module "vitest" {
  interface ProvidedContext {
    engine: Engine;
  }
}

/** Starts the engine that the project is named after, which all of its tests share. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const started = await startEngine(project.name === "docker" ? startDocker : startPodman);
  project.provide("engine", started.engine);
  return () => started.stop();
}
