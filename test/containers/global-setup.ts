import type { TestProject } from "vitest/node";
import { type Engine, startEngine } from "./engine.ts";

declare module "vitest" {
  interface ProvidedContext {
    engine: Pick<Engine, "socketPath" | "image">;
  }
}

/** Starts the one engine that all container tests share. */
export default async function setup(project: TestProject): Promise<() => Promise<void>> {
  const engine = await startEngine();
  project.provide("engine", { socketPath: engine.socketPath, image: engine.image });
  return () => engine.stop();
}
