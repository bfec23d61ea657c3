import { execFile, spawn } from "node:child_process";
import { openSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { home, logs } from "./layout.ts";

export const run = promisify(execFile);

const pidFile = (name: string): string => join(home, `${name}.pid`);

/** Starts a program, and again whenever it is killed. It ends with the namespaces. */
export function startDaemon(path: string, flags: Record<string, string | number | boolean>): void {
  const name = basename(path);
  const log = openSync(join(logs, `${name}.log`), "w");
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  (function start() {
    const child = spawn(path, args, { stdio: ["ignore", log, log], env: { PATH: process.env.PATH }, detached: true });
    child.on("exit", (_code, signal) => signal && start()).unref();
    writeFileSync(pidFile(name), String(child.pid));
  })();
}

/** For tests of a node that fails. A program that is killed comes back by itself. */
export function signalDaemon(name: "kubelet" | "containerd" | "kube-apiserver", signal: NodeJS.Signals): void {
  process.kill(Number(readFileSync(pidFile(name), "utf8")), signal);
}

/** Writes a file for a program to read. JSON serves as YAML. */
export function writeConfig(name: string, content: string | object): string {
  writeFileSync(join(home, name), typeof content === "string" ? content : JSON.stringify(content), { mode: 0o600 });
  return join(home, name);
}

/** Tries until `look` gives something. */
export async function until<A>(what: string, look: () => Promise<A>): Promise<NonNullable<A>> {
  let cause: unknown;
  for (const giveUpAt = Date.now() + 120_000; Date.now() < giveUpAt; await sleep(100)) {
    const found = await look().catch((error: unknown) => void (cause = error));
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}; the cluster's logs are in ${logs}`, { cause });
}
