import type { Duplex, Writable } from "node:stream";
import type Docker from "dockerode";
import { closing } from "./exec.ts";

/** Starts a script in the container. Its input is `stream`. */
export type Shell = (
  script: string,
  args: readonly string[],
  options?: Docker.ExecCreateOptions & {
    /** Takes what it prints, and is ended after it. */
    readonly output?: Writable;
  },
) => Promise<{ readonly exec: Docker.Exec; readonly stream: Duplex; readonly closed: Promise<void> }>;

/** A shell in a container, whose scripts get the variables in `env` unless they bring their own. */
export function shellIn(docker: Docker, container: string, env: readonly string[]): Shell {
  return async (script, args, { output, ...options } = {}) => {
    const exec = await docker.getContainer(container).exec({
      Cmd: ["/bin/sh", "-c", script, "moorline", ...args],
      AttachStdin: true,
      AttachStdout: true,
      Env: [...env],
      ...options,
    });
    const stream = await exec.start({ hijack: true, stdin: true });
    // A command may exit without reading its input. How it ended is asked of the engine.
    stream.on("error", () => {});
    const closed = closing(stream);
    if (output) {
      docker.modem.demuxStream(stream, output, output);
      // The modem reads on however full `output` is.
      stream.on("data", () => output.writableNeedDrain && stream.pause());
      output.on("drain", () => stream.resume());
      void closed.then(() => output.end());
    }
    return { exec, stream, closed };
  };
}
