// Makes an execution of a service's channel that carries only text, has no end of input or back-pressure, and may die
// in silence. A small program in the sandbox is the other end; program.ts has the messages.
import { execLimits } from "../../limits.ts";
import { Connection, type OutputName } from "../connection.ts";
import { DriverError, type Execution } from "../driver.ts";
import { noNodeLine, programLine, readyLine } from "./program.ts";

/** The way to a shell that has been given `bootLine`. */
export interface Channel {
  /** Keeps the order of its calls. */
  send(text: string): Promise<void>;
  /** Lets go of the connection, and ends no process. */
  close(): Promise<void>;
  /** Settles when the connection has ended. */
  readonly closed: Promise<unknown>;
}

const { windowBytes, pieceBytes } = execLimits;
const lineCharsMax = 2 * pieceBytes;
const letters = { stdout: "o", stderr: "e" } as const;

/** `open` gets the function that takes the shell's output. `beat` is called for as long as the connection lasts. */
export async function relay(
  { command, signal }: { readonly command: readonly string[]; readonly signal: AbortSignal },
  open: (hear: (text: string) => void) => Promise<Channel>,
  beat: () => void,
): Promise<Execution> {
  const opened = Promise.withResolvers<Channel>();
  const unacknowledged = { stdin: 0, stdout: 0, stderr: 0 };
  let stage: "booting" | "running" | "over" = "booting";
  let unread = "";
  let onRoom = (): void => {};
  let sent: Promise<unknown> = opened.promise;

  function say(line: string): void {
    const text = `${line}\n`;
    for (let at = 0; at < text.length; at += execLimits.messageCharsMax) {
      const piece = text.slice(at, at + execLimits.messageCharsMax);
      sent = sent.then(async () => (await opened.promise).send(piece)).catch(() => connection.lose());
    }
  }

  async function write(bytes: Uint8Array): Promise<void> {
    for (let at = 0; at < bytes.length; at += pieceBytes) {
      while (unacknowledged.stdin >= windowBytes) await new Promise<void>((resolve) => (onRoom = resolve));
      const piece = Buffer.from(bytes.subarray(at, at + pieceBytes));
      unacknowledged.stdin += piece.length;
      say(`i${piece.toString("base64")}`);
    }
  }

  function wanted(name: OutputName): void {
    if (unacknowledged[name] < windowBytes / 4) return;
    say(`${letters[name]}${unacknowledged[name]}`);
    unacknowledged[name] = 0;
  }

  function hangUp(): void {
    if (stage === "running") say("q");
    stage = "over";
    void sent.then(async () => (await opened.promise).close()).catch(() => {});
  }

  function pulse(): void {
    if (stage === "running") say("h");
    beat();
  }

  const connection = new Connection({ write, endInput: () => say("z"), wanted, beat: pulse, hangUp }, signal);
  const reject = (): void => connection.lose(new DriverError("invalid_answer", "The sandbox broke the relay's rules."));

  function output(name: OutputName, base64: string): void {
    const bytes = Buffer.from(base64, "base64");
    if (unacknowledged[name] >= windowBytes || bytes.toString("base64") !== base64) return reject();
    unacknowledged[name] += bytes.length;
    connection.push(name, bytes);
    if (connection.hasRoom(name)) wanted(name);
  }

  function take(line: string): void {
    const [letter, rest] = [line[0], line.slice(1)];
    if (letter === "o" || letter === "e") output(letter === "o" ? "stdout" : "stderr", rest);
    else if (line === "s") connection.start();
    else if (/^x\d{1,3}$/.test(line)) connection.exit(Number(rest));
    else if (/^i\d+$/.test(line) && Number(rest) <= unacknowledged.stdin) {
      unacknowledged.stdin -= Number(rest);
      onRoom();
    } else if (line !== "h") reject();
  }

  /** Any other line is a shell's greeting, prompt or echo. */
  function boot(line: string): void {
    if (line === readyLine) {
      stage = "running";
      say(programLine(command));
    } else if (line === noNodeLine) {
      connection.push("stderr", Buffer.from("node: not found\n"));
      connection.exit(127);
    }
  }

  function hear(text: string): void {
    connection.heard();
    const lines = (unread + text).split(/\r*\n/);
    unread = lines.pop() ?? "";
    for (const line of lines) {
      if (stage === "running") take(line);
      else if (stage === "booting") boot(line);
    }
    if (unread.length <= lineCharsMax) return;
    unread = "";
    if (stage === "running") reject();
  }

  const channel = await open(hear).catch((error: unknown) => {
    connection.lose();
    throw error;
  });
  opened.resolve(channel);
  void Promise.allSettled([channel.closed]).then(() => connection.lose());
  return connection.started;
}
