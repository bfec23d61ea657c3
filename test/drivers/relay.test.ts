import { spawn } from "node:child_process";
import { once } from "node:events";
import { dirname } from "node:path";
import { expect, test } from "vitest";
import { bootLine, programLine, readyLine } from "../../src/drivers/relay/program.ts";
import { relay } from "../../src/drivers/relay/relay.ts";
import { execLimits } from "../../src/limits.ts";
import { finish, sh } from "../../src/testing/exec-probe.ts";
import { reasonOf } from "./support/probe.ts";

/** An execution whose other end says these things. */
function hearing(...texts: string[]) {
  const channel = { send: async () => {}, close: async () => {}, closed: new Promise(() => {}) };
  async function open(hear: (text: string) => void) {
    for (const text of texts) hear(text);
    return channel;
  }
  return relay({ command: ["true"], signal: new AbortController().signal }, open, () => {});
}

const started = `${readyLine}\ns\n`;
const piece = `o${Buffer.alloc(execLimits.pieceBytes).toString("base64")}\n`;

test("passes over a shell's chatter, and reads lines however they are split", async () => {
  const text = `$ echo ${readyLine}\r\nx0\r\n${started}o${btoa("out")}\r\ne${btoa("err")}\r\nh\r\nx3\r\n`;
  const { code, stdout, stderr } = await finish(await hearing("#".repeat(1_000_000), ...text.split("")));
  expect([code, String(stdout), String(stderr)]).toEqual([3, "out", "err"]);
});

test.each([
  ["an unknown line", "Broadcast message\n"],
  ["damaged bytes", "oAAAA[1]+ Done\n"],
  ["a line with no end", "o".repeat(1_000_000)],
  ["more output than there is room for", piece.repeat(32)],
  ["room that it does not owe", "i1\n"],
  ["an exit code that is not one", "x-1\n"],
])("a sandbox that sends %s is hung up on", async (_what, text) => {
  expect(await reasonOf((await hearing(started, text)).exited)).toBe("invalid_answer");
});

test("the sandbox's end leaves once it has heard nothing for long, which ends its process's input", async () => {
  const hurry = "const t=setTimeout;globalThis.setTimeout=(f,ms)=>t(f,ms/60)";
  const NODE_OPTIONS = `--import=data:text/javascript,${encodeURIComponent(hurry)}`;
  const env = { PATH: `${dirname(process.execPath)}:${process.env.PATH}`, NODE_OPTIONS };
  const shell = spawn("sh", ["-c", bootLine], { env, stdio: ["pipe", "pipe", "inherit"] });
  let said = "";
  shell.stdout.on("data", (chunk) => (said += chunk));
  shell.stdin.write(`${programLine(sh("cat"))}\n`);
  expect([await once(shell, "close"), said]).toEqual([[1, null], `\n${started}`]);
});
