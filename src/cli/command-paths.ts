import { accessSync, constants, statSync } from "node:fs";
import { basename, delimiter, isAbsolute, resolve } from "node:path";
import { orNull } from "../process/errors.ts";
import { failure } from "./failure.ts";
import { note } from "./terminal.ts";

/** Where a command will be executed, as far as can be told from here. */
interface Place {
  readonly name: "sandbox" | "checkout";
  /** It sees this machine's files. */
  readonly local: boolean;
  /** No earlier run has left anything in it. */
  readonly empty: boolean;
  /** Whether it has a file of its own at this relative path. */
  readonly has: (path: string) => Promise<boolean>;
  readonly searchPath: string;
}

const interpreter = /^(node|bun|deno|tsx|python[\d.]*|ruby|perl|php|(ba|da|z)?sh)$/;

const isFile = (path: string) => orNull(() => statSync(path))?.isFile() === true;
const isProgram = (path: string) => isFile(path) && orNull(() => accessSync(path, constants.X_OK)) !== null;

/** The position of the script in a command such as `node --no-warnings agent.js`, or -1. */
function scriptAt(command: readonly string[]): number {
  if (!interpreter.test(basename(command[0] ?? ""))) return -1;
  const at = command.findIndex((word, index) => index > 0 && !word.startsWith("-") && word !== "run");
  const isCode = /^(-[a-z]*[cemp]|--eval|--print)$/.test(command[at - 1] ?? "");
  return isCode ? -1 : at;
}

function checkProgram(program: string, { name, empty, searchPath }: Place): void {
  const shown = JSON.stringify(program);
  if (isAbsolute(program) && isFile(program)) {
    if (!isProgram(program)) throw failure(`${shown} is not executable; chmod +x it, or put its interpreter first`);
  } else if (/\s/.test(program) && !program.startsWith("/") && (empty || !program.includes("/"))) {
    throw failure(`the program ${shown} was not found; give its arguments unquoted, or use sh -c`);
  } else if (program.includes("/")) {
    if (empty || isAbsolute(program))
      throw failure(`the program ${shown} was not found, here or in the ${name}; check its path`);
  } else if (!searchPath.split(delimiter).some((directory) => isProgram(resolve(directory, program)))) {
    const fix = isFile(program) ? `write ./${program} for the file here` : "check its name, or give its full path";
    throw failure(`the program ${shown} was not found on the PATH; ${fix}`);
  }
}

/**
 * A command runs elsewhere than where it was typed. So its program, or its interpreter's script, is given in full if
 * that is only here. No other word is changed: `rm notes.txt` must not reach the caller's files.
 */
export async function anchorCommand(command: readonly string[], place: Place): Promise<string[]> {
  const executed = [command[0]?.includes("/") ? 0 : -1, scriptAt(command)];
  const anchored = [...command];
  const notes: string[] = [];
  for (const [index, word] of command.entries()) {
    const isPath = index > 0 || executed.includes(0);
    if (!isPath || isAbsolute(word) || !isFile(word) || (await place.has(word))) continue;
    if (place.local && executed.includes(index)) {
      anchored[index] = resolve(word);
      notes.push(`The command runs in a ${place.name}, so ${word} is passed as ${resolve(word)}.`);
    } else notes.push(`The command runs in a ${place.name}, where ${word} is not the file in this directory.`);
  }
  if (place.local) checkProgram(anchored[0] ?? "", place);
  notes.forEach(note);
  return anchored;
}
