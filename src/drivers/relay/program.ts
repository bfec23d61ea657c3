// The sandbox's end of the relay. It is text, since it is sent to the sandbox's own Node, which may be as old as 20.
//
// Each message is a line that begins with a letter, and bytes are in base64.
//   To the sandbox:   i BYTES input, z end of input, o N and e N room for more output, h heartbeat, q hang up
//   From the sandbox: o BYTES and e BYTES output, i N room for more input, s started, h heartbeat, x N exit code
import { execLimits } from "../../limits.ts";

export const readyLine = "moorline:ready";
export const noNodeLine = "moorline:no-node";

const patienceMs = 2 * execLimits.silentBeatsMax * execLimits.heartbeatMs;

/** Turns a terminal's echo and editing off, and runs the first line that it is sent. It has no single quote. */
const loader = [
  "const input = process.stdin; let code = ``;",
  `const patience = setTimeout(() => process.exit(1), ${patienceMs});`,
  "if (input.isTTY) input.setRawMode(true);",
  "input.setEncoding(`latin1`).on(`data`, function load(text) { code += text; patience.refresh();",
  "const end = code.indexOf(`\\n`); if (end < 0) return; input.off(`data`, load);",
  "eval(String(Buffer.from(code.slice(0, end), `base64`)))(code.slice(end + 1)); });",
  `console.log(\`\\n${readyLine}\`);`,
].join(" ");

/** One line for any shell, short enough to type into a terminal. It says nothing of the command. */
export const bootLine = `command -v node >/dev/null && exec node -e '${loader}'; echo; echo ${noNodeLine}; exec sleep 10`;

const relay = `(command) => (unread) => {
  const say = (line) => process.stdout.write(line + "\\n");
  const child = require("child_process").spawn(command[0], command.slice(1), { detached: true });
  const room = { o: ${execLimits.windowBytes}, e: ${execLimits.windowBytes} };
  const wake = {};
  let moved = false;

  async function pass(letter, output) {
    for await (const chunk of output) {
      for (let at = 0; at < chunk.length; at += ${execLimits.pieceBytes}) {
        while (room[letter] <= 0) await new Promise((resolve) => (wake[letter] = resolve));
        const piece = chunk.subarray(at, at + ${execLimits.pieceBytes});
        room[letter] -= piece.length;
        moved = true;
        say(letter + piece.toString("base64"));
      }
    }
  }

  // Something that the process left behind may keep its outputs open.
  const quiet = () => new Promise((resolve) => setInterval(() => {
    setImmediate(() => {
      if (!moved && room.o > 0 && room.e > 0) resolve();
      moved = false;
    });
  }, ${execLimits.drainMs}));

  child.on("error", (error) => {
    say("e" + Buffer.from(command[0] + ": " + error.code + "\\n").toString("base64"));
    say(error.code === "ENOENT" ? "x127" : "x126");
  });
  child.on("spawn", () => {
    say("s");
    const passed = Promise.all([pass("o", child.stdout), pass("e", child.stderr)]);
    child.on("exit", async (code, signal) => {
      await Promise.race([passed, quiet()]);
      say("x" + (code ?? 128 + require("os").constants.signals[signal]));
    });
  });
  child.stdin?.on("error", () => {});

  // It leaves only when it is told to, or left alone: a service may drop the last output of what has exited.
  function hear(text) {
    patience.refresh();
    const lines = (unread + text).split("\\n");
    unread = lines.pop();
    for (const line of lines) {
      const [letter, rest] = [line[0], line.slice(1)];
      if (letter === "i") {
        const bytes = Buffer.from(rest, "base64");
        child.stdin?.write(bytes, () => say("i" + bytes.length));
      } else if (letter === "z") child.stdin?.end();
      else if (letter === "h") say("h");
      else if (letter === "q") process.exit(0);
      else if (letter in room) {
        room[letter] += Number(rest);
        wake[letter]?.();
      }
    }
  }
  input.on("data", hear).on("end", () => process.exit(0));
  hear("");
}`;

/** The line that the loader runs. */
export const programLine = (command: readonly string[]): string =>
  Buffer.from(`(${relay})(${JSON.stringify(command)})`).toString("base64");
