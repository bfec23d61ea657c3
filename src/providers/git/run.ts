import { spawn } from "node:child_process";
import { devNull } from "node:os";
import { delimiter, isAbsolute } from "node:path";
import type { Readable, Writable } from "node:stream";
import { delays, limits } from "../../limits.ts";
import { WorkspaceError } from "../provider.ts";
import { type Config, configVariables, loginVariables } from "./credential.ts";

/** Git did not succeed. `stderr` is for telling failures apart, and is never stored or shown. */
export class GitError extends Error {
  override readonly name = "GitError";
  readonly exitCode: number | null;
  readonly stderr: string;

  constructor(command: string | undefined, exitCode: number | null, stderr: string) {
    super(`git ${command} failed`);
    this.exitCode = exitCode;
    this.stderr = stderr;
  }
}

/** How to run one git command. */
interface GitOptions {
  readonly cwd?: string;
  /** A variable that is `undefined` is left unset. */
  readonly env?: Readonly<Record<string, string | undefined>>;
  /** Settings that beat every configuration file. */
  readonly config?: Config;
  readonly input?: string;
  /** In place of `input` and of the answer, for more than memory should hold. Closing `stdout` ends git. */
  readonly streams?: { readonly stdin: Readable; readonly stdout: Writable };
  /** Of input and output. `latin1` carries any file name unchanged. */
  readonly encoding?: "utf8" | "latin1";
  /** Without this, git may use no transport, not even to fill in a partial clone. */
  readonly network?: boolean;
  readonly signal?: AbortSignal | undefined;
}

/** Runs git, and gives its output less the last line break. */
export type Git = (args: readonly string[], options?: GitOptions) => Promise<string>;

const alwaysSet = {
  "core.hooksPath": devNull,
  "core.fsmonitor": "false",
  "gc.auto": "0",
  "maintenance.auto": "false",
  "help.autocorrect": "0",
  "init.defaultRefFormat": "files",
  "log.showSignature": "false",
  "submodule.recurse": "false",
};

/** A variable that tells our gits, and their helpers, from anyone else's. */
export const ourMark = "MOORLINE_GIT";

/**
 * Runs git beside a watcher, which ends the whole process group once descriptor 3 closes. The kernel closes it if we
 * are killed. TERM comes first, so that git removes its lock files.
 */
const tethered = `
  { trap '' TERM; read -r _ <&3; kill -TERM 0; sleep ${delays.gitStopMs / 1000}; kill -KILL 0; } >/dev/null 2>&1 &
  git "$@" 3<&-
  code=$?; kill -KILL $!; wait $! 2>/dev/null; exit $code`;

const commandNotFound = 127;

/** The operator's own ways to configure git and reach a remote. Any other `GIT_` variable could redirect us. */
const inherited = /^(?!GIT_)|^GIT_(SSH|SSL_|PROXY_|HTTP_|ASKPASS$|EXEC_PATH$|CONFIG_(?!PARAMETERS))/;

function environment({ env, config, network }: GitOptions): NodeJS.ProcessEnv {
  const result = Object.fromEntries(Object.entries(process.env).filter(([name]) => inherited.test(name)));
  Object.assign(result, configVariables({ ...alwaysSet, ...config }, result));
  return {
    ...result,
    ...loginVariables(result),
    // A relative directory would be looked up in the checkout that git runs in, and so would an empty PATH.
    PATH: result.PATH?.split(delimiter).filter(isAbsolute).join(delimiter) || undefined,
    GIT_ALLOW_PROTOCOL: network ? "file:git:http:https:ssh" : "",
    GIT_NO_LAZY_FETCH: "1",
    GIT_NO_REPLACE_OBJECTS: "1",
    GIT_OPTIONAL_LOCKS: "0",
    GIT_LITERAL_PATHSPECS: "1",
    GIT_TERMINAL_PROMPT: "0",
    GCM_INTERACTIVE: "never",
    SSH_ASKPASS_REQUIRE: "never",
    LC_ALL: "C",
    [ourMark]: "1",
    ...env,
  };
}

/** Git with no hooks, no prompts and no repository but the one that it is given. */
export const runGit: Git = (args, options = {}) =>
  new Promise((resolve, reject) => {
    const { cwd = "/", input = "", encoding = "utf8", signal } = options;
    signal?.throwIfAborted();
    // In a session of its own, ssh finds no terminal to prompt on, and one signal ends git's helpers too.
    const child = spawn("/bin/sh", ["-c", tethered, "git", ...args], {
      cwd,
      env: environment(options),
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    const stop = () => child.stdio[3]?.destroy();
    const chunks: Buffer[] = [];
    let bytes = 0;
    let stderr = "";
    signal?.addEventListener("abort", stop);
    const { streams } = options;
    if (streams) child.stdout.pipe(streams.stdout).on("close", () => child.stdout.destroy());
    child.stdout.on("data", (chunk: Buffer) => {
      if (streams) return;
      bytes += chunk.length;
      if (bytes > limits.gitOutputBytesMax) stop();
      else chunks.push(chunk);
    });
    child.stderr.on("data", (chunk: Buffer) => {
      stderr = `${stderr}${chunk.toString()}`.slice(-limits.lineCharsMax);
    });
    child.stdin.on("error", () => {});
    if (streams) streams.stdin.pipe(child.stdin);
    else child.stdin.end(input, encoding);
    child.on("error", reject).on("close", (code) => {
      signal?.removeEventListener("abort", stop);
      if (signal?.aborted) reject(signal.reason);
      else if (code === commandNotFound)
        reject(new WorkspaceError("git_missing", "git was not found: install it, or put it on the PATH"));
      else if (code !== 0 || bytes > limits.gitOutputBytesMax) reject(new GitError(args[0], code, stderr));
      else resolve(Buffer.concat(chunks).toString(encoding).replace(/\n$/, ""));
    });
  });

/** `git` with some options fixed. */
export function withOptions(git: Git, fixed: GitOptions): Git {
  return (args, options) =>
    git(args, {
      ...fixed,
      ...options,
      env: { ...fixed.env, ...options?.env },
      config: { ...fixed.config, ...options?.config },
    });
}

/** The answer of a command that says "no" with exit code 1. Any other failure is still a failure. */
export async function nullIfNo(output: Promise<string>): Promise<string | null> {
  try {
    return await output;
  } catch (error) {
    if (error instanceof GitError && error.exitCode === 1) return null;
    throw error;
  }
}

/** The items of a command's output. */
export function split(output: string, separator = "\n"): string[] {
  return output.split(separator).filter((item) => item !== "");
}

/** Items as a command's input, one a line. */
export function lines(items: Iterable<string>): string {
  return Array.from(items, (item) => `${item}\n`).join("");
}

/** The text before and after the first `separator`. */
export function cut(text: string, separator: string): [string, string] {
  const at = text.indexOf(separator);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + separator.length)];
}
