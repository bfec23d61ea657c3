import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import { runnerLimits, sandboxLimits } from "../../limits.ts";
import { sandboxVariable } from "../../process/identity.ts";
import { install } from "../../runner/client/install.ts";
import { atMost } from "../../runner/state/time.ts";
import { FrameReader } from "../wire/frames.ts";
import { Line } from "../wire/line.ts";
import { greeting, programsFolder } from "../wire/protocol.ts";
import { OpenCalls } from "./calls.ts";
import { allHandlers } from "./handlers.ts";

/** What the loader hands over. */
export interface PorterStart {
  readonly digest: string;
  readonly bytes: Uint8Array;
  readonly heartbeatMs: number;
}

/** The porter: it carries out one node's calls, over stdin and stdout, until that node hangs up or falls silent. */
export async function serve({ digest, bytes, heartbeatMs }: PorterStart): Promise<void> {
  const home = process.cwd();
  // The shell that started us set these, and some agents would believe `PWD` over their real directory.
  const { PWD: _here, OLDPWD: _earlier, ...environment } = process.env as Record<string, string>;
  process.env[sandboxVariable] = "1";
  const installProgram = () => install({ digest, bytes: () => bytes }, join(home, programsFolder));

  const ending = new AbortController();
  const end = () => ending.abort();
  const { stdin, stdout, stderr } = process;
  for (const stream of [stdin, stdout, stderr]) stream.on("error", end);
  for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, end);

  const line = new Line(promisify(stdout.write.bind(stdout)), heartbeatMs, ending);
  const calls = new OpenCalls(line, home, allHandlers(installProgram, environment));
  const frames = new FrameReader(runnerLimits.controlBytesMax);
  stdout.write(`\n${greeting}ready ${JSON.stringify(home)}\n`);
  stdin.on("end", end).on("data", (chunk: Buffer) => {
    if (ending.signal.aborted) return;
    line.heard();
    for (const frame of frames.read(chunk)) calls.receive(frame);
  });
  stdin.resume();
  // Not every file system tells of changes.
  setInterval(() => calls.endSuperseded(), heartbeatMs);
  // Only `spawn` needs the file, so all else works on a disk that refuses it.
  const installed = installProgram().catch(() => {});

  await once(ending.signal, "abort");
  await atMost(sandboxLimits.leaveMs, Promise.all([calls.close(), installed]));
  process.exit(0);
}
