import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { Readable, Writable } from "node:stream";
import { type Driver, DriverError } from "../../../src/drivers/driver.ts";
import { fenced } from "../../../src/drivers/fence.ts";
import { localDriver } from "../../../src/drivers/local.ts";

/** The local driver with `exec` in place of `launch`: the plainest driver that runs its runs remotely. */
export function executingDriver(directory: string): Driver & Required<Pick<Driver, "exec">> {
  const local = localDriver({ directory });
  const exec: NonNullable<Driver["exec"]> = async (call) => {
    const state = await local.inspect(call);
    if (state !== "running") throw new DriverError("in_transition", `The resource is ${state}.`);
    const { command, env, cwd } = await local.launch!({
      ...call,
      launch: { command: call.command, env: {}, cwd: null },
    });
    const child = spawn(command[0]!, command.slice(1), { cwd, env: { PATH: process.env.PATH, ...env } });
    await once(child, "spawn");
    const exited = once(child, "exit", { signal: call.signal }).then(
      () => child.exitCode ?? 128 + constants.signals[child.signalCode!],
    );
    exited.catch(() => {
      for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
    });
    const bytes = { highWaterMark: 2 ** 16, size: (chunk: Uint8Array) => chunk.length };
    const [stdout, stderr] = [child.stdout, child.stderr].map((stream) => Readable.toWeb(stream, { strategy: bytes }));
    const writer = Writable.toWeb(child.stdin).getWriter();
    const stdin = new WritableStream<Uint8Array>({
      write: (chunk) => writer.write(chunk),
      close: () => writer.close(),
    });
    return {
      stdin,
      stdout: stdout as ReadableStream<Uint8Array>,
      stderr: stderr as ReadableStream<Uint8Array>,
      exited,
    };
  };
  const driver = fenced({ ...local, name: "executing", local: false, launch: undefined, exec });
  return { ...driver, exec: (call) => driver.exec!(call) };
}
