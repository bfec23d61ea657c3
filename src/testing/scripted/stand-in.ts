// A program. A runner starts it in place of the run's command, and it joins its stdio to the script in the test's process.
import { once } from "node:events";
import { connect } from "node:net";
import { createInterface } from "node:readline";
import type { CommandOutput, Part } from "./stage.ts";

const { MOORLINE_STAND_IN: given = "", ...own } = process.env;
const { socketPath, ...part } = JSON.parse(given) as Part & { readonly socketPath: string };
const fromRunner = Object.entries(own).filter(([name]) => name.startsWith("MOORLINE_"));
const entrance: Part = { ...part, env: { ...part.env, ...(Object.fromEntries(fromRunner) as Part["env"]) } };

const socket = connect(socketPath);
socket.write(`${JSON.stringify(entrance)}\n`);
process.exitCode = 1;
if (part.acp) {
  // The first byte back says that the line above has been read, so nothing of the runner's is taken for part of it.
  await once(socket, "data");
  process.stdin.pipe(socket).pipe(process.stdout);
  await once(socket, "close");
  process.stdin.destroy();
} else {
  for await (const line of createInterface({ input: socket })) {
    const output = JSON.parse(line) as CommandOutput;
    if ("text" in output) console.log(output.text);
    else process.exitCode = output.code;
  }
}
