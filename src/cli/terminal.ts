import { createInterface } from "node:readline/promises";
import { inert, inertJson, span } from "./text.ts";

const clearLine = "\r\x1b[K";
const progressMs = 500;
let progress: NodeJS.Timeout | undefined;

function endProgress(): void {
  if (progress !== undefined) process.stderr.write(clearLine);
  clearInterval(progress);
  progress = undefined;
}

/** Writes to standard output. Gives false if nobody reads that any more. */
export function write(text: string): Promise<boolean> {
  if (text !== "") endProgress();
  return new Promise((resolve) => process.stdout.write(text, (error) => resolve(!error)));
}

/** Prints a command's result: the value with `--json`, or else the lines. */
export async function print(json: boolean, value: unknown, lines: readonly string[]): Promise<void> {
  await write((json ? [inertJson(value)] : lines.map(inert)).map((line) => `${line}\n`).join(""));
}

/** Tells the person something that is no part of the result. */
export function note(line: string): void {
  process.stderr.write(`${progress === undefined ? "" : clearLine}${inert(line)}\n`);
}

/** On a terminal, shows what is taking time and for how long, until there is output or the result is called. */
export function showProgress(label: string): () => void {
  endProgress();
  const began = performance.now();
  const line = () =>
    `${inert(label)} (${span(performance.now() - began)})`.slice(0, (process.stderr.columns || 80) - 1);
  if (process.stderr.isTTY) progress = setInterval(() => process.stderr.write(clearLine + line()), progressMs).unref();
  return endProgress;
}

export function withProgress<A>(label: string, work: Promise<A>): Promise<A> {
  return work.finally(showProgress(label));
}

export async function agrees(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question(question).finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}
