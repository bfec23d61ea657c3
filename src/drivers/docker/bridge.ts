// A program. It stands on this machine for one command in a container: stdio, signals and the exit code pass through.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import Docker from "dockerode";
import { onlySocket } from "./engine.ts";
import { closing, exitCode } from "./exec.ts";
import { type BridgeRequest, requestVariable } from "./request.ts";
import { commandScript, homeScript, watchdogScript } from "./scripts.ts";

/** As with `docker run`: the failure was the engine's, not the command's. */
const engineFailed = 125;

async function bridge(request: BridgeRequest): Promise<number> {
  const docker = new Docker(onlySocket(request.socketPath));
  const marker = `MOORLINE_EXEC=${randomUUID()}`;

  async function execute(script: string, args: readonly string[], options: Docker.ExecCreateOptions) {
    const exec = await docker.getContainer(request.container).exec({
      Cmd: ["/bin/sh", "-c", script, "moorline", ...args],
      AttachStdin: true,
      AttachStdout: true,
      ...options,
    });
    const stream = await exec.start({ hijack: true, stdin: true });
    // A command may exit without reading its input. How it ended is asked of the engine.
    stream.on("error", () => {});
    return { exec, stream, closed: closing(stream) };
  }

  // The watchdog comes first, so that there is no moment at which our death would leave the command running.
  const watchdog = await execute(watchdogScript, [marker], {});
  await Promise.race([once(watchdog.stream, "data"), watchdog.closed]);
  watchdog.stream.resume();

  const variables = Object.entries(request.env).map(([name, value]) => `${name}=${value}`);
  const command = await execute("HOME" in request.env ? commandScript : homeScript + commandScript, request.command, {
    AttachStderr: true,
    Env: [...variables, marker],
    WorkingDir: request.cwd ?? undefined,
  });
  for (const name of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(name, () => watchdog.stream.write("term\n"));
  docker.modem.demuxStream(command.stream, process.stdout, process.stderr);
  process.stdin.pipe(command.stream);

  await command.closed;
  const code = (await exitCode(command.exec)) ?? engineFailed;
  watchdog.stream.write("last\n");
  await watchdog.closed;
  return code;
}

const code = await bridge(JSON.parse(process.env[requestVariable] ?? "") as BridgeRequest).catch(() => {
  process.stderr.write("moorline: lost the container or its engine; check that both are running.\n");
  return engineFailed;
});
await Promise.all([process.stdout, process.stderr].map((out) => new Promise((flushed) => out.write("", flushed))));
process.exit(code);
