// A node for tests to kill. Before and after each call to a runner or to Docker, it asks its parent for leave to go on.
import type { DockerDriverOptions } from "../../src/drivers/docker/index.ts";
import { createMoorline, type Options } from "../../src/index.ts";
import { runners } from "../../src/runner/client/index.ts";
import { readRecord } from "../../src/runner/state/record.ts";

export type NodeSettings = Options & { readonly docker?: DockerDriverOptions };

/** A point, such as `after spawn`, that the node has reached on behalf of an agent. */
export interface Arrival {
  readonly id: number;
  readonly agent: string | undefined;
  readonly point: string;
}

type Subject = { agent?: string; directory?: string };

const waiting = new Map<number, () => void>();
let arrivals = 0;

function arrive(agent: string | undefined, point: string): Promise<void> {
  const id = arrivals++;
  process.send?.({ id, agent, point } satisfies Arrival);
  return new Promise((resolve) => waiting.set(id, resolve));
}

function withStops<T extends object>(target: T): T {
  const methods = Object.entries(target).filter(([, member]) => typeof member === "function");
  const wrapped = methods.map(([name, method]) => [
    name,
    async (subject?: Subject & { identity?: Subject }, ...rest: unknown[]) => {
      const record = subject?.directory ? readRecord(subject.directory)?.record : undefined;
      const agent = subject?.agent ?? subject?.identity?.agent ?? record?.identity.agent;
      await arrive(agent, `before ${name}`);
      return method(subject, ...rest).finally(() => arrive(agent, `after ${name}`));
    },
  ]);
  return Object.assign(target, Object.fromEntries(wrapped));
}

process.on("message", (id: number) => waiting.get(id)?.());
process.on("disconnect", () => process.exit(1));

const { docker, ...options } = JSON.parse(process.argv[2] ?? "") as NodeSettings;
const drivers = docker ? [withStops((await import("../../src/drivers/docker/index.ts")).dockerDriver(docker))] : [];
withStops(runners);
const moorline = await createMoorline({ ...options, drivers });
process.on("SIGTERM", () => void moorline.close().then(() => process.exit(0)));
process.send?.("ready");
