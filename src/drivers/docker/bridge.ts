// A program. It stands on this machine for one command in a container: stdio, signals and the exit code pass through.
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import Docker from "dockerode";
import { onlySocket } from "./engine.ts";
import { exitCode } from "./exec.ts";
import { type BridgeRequest, newDirectory, requestVariable } from "./request.ts";
import { commandScript, homeScript, watchdogScript, writeScript } from "./scripts.ts";
import { type Shell, shellIn } from "./shell.ts";
import { openTunnel } from "./tunnel.ts";

/** As with `docker run`: the failure was the engine's, not the command's. */
const engineFailed = 125;

/** The container cannot serve the run, for a reason that is fit to print. */
class Unfit extends Error {}

const complain = (text: string) => process.stderr.write(`moorline: ${text}\n`);

/** Gives the container what the runner gave us, and returns the variables that name it there. */
async function furnish(shell: Shell, directory: string): Promise<Record<string, string>> {
  const { MOORLINE_MCP_URL: url, MOORLINE_MCP_TOKEN: token, MOORLINE_SIGNALS: signalsHere } = process.env;
  const signalsThere = `${directory}/signals.json`;
  if (signalsHere) {
    const { exec, stream, closed } = await shell(writeScript, [signalsThere]);
    stream.resume().end(await readFile(signalsHere));
    await closed;
    if ((await exitCode(exec)) !== 0) throw new Unfit("could not write the run's signals in the container's /tmp.");
  }
  if (url && token && !(await openTunnel(shell, directory, { url, token }))) {
    complain("the tools' address needs a /tmp to write in, mkfifo, and perl, python3, node or busybox in the image.");
  }
  return {
    ...(signalsHere && { MOORLINE_SIGNALS: signalsThere }),
    ...(url && token && { MOORLINE_MCP_URL: url, MOORLINE_MCP_TOKEN: token }),
  };
}

async function bridge(request: BridgeRequest): Promise<number> {
  const docker = new Docker(onlySocket(request.socketPath));
  const marker = `MOORLINE_EXEC=${randomUUID()}`;
  const shell = shellIn(docker, request.container, [marker]);
  const directory = request.directory ?? newDirectory();

  // The watchdog comes first, so that there is no moment at which our death would leave the command running.
  const watchdog = await shell(watchdogScript, [marker, directory], { Env: [] });
  await Promise.race([once(watchdog.stream, "data"), watchdog.closed]);
  watchdog.stream.resume();

  const env = { ...request.env, ...(await furnish(shell, directory)) };
  const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
  const command = await shell("HOME" in env ? commandScript : homeScript + commandScript, request.command, {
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

const code = await bridge(JSON.parse(process.env[requestVariable] ?? "") as BridgeRequest).catch((error: unknown) => {
  complain(error instanceof Unfit ? error.message : "lost the container or its engine; check that both are running.");
  return engineFailed;
});
await Promise.all([process.stdout, process.stderr].map((out) => new Promise((flushed) => out.write("", flushed))));
process.exit(code);
