import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { afterEach, beforeEach, vi } from "vitest";
import { temporaryDirectory, write } from "../../support/git.ts";

/** Gives each test of the file an operator with a name and no other settings. The provider and `person` share them. */
export function withPlainOperator(): void {
  beforeEach(() => {
    const home = temporaryDirectory();
    write(home, { gitconfig: "[user]\nname = Test\nemail = test@example.com\n" });
    vi.stubEnv("GIT_CONFIG_GLOBAL", join(home, "gitconfig"));
    vi.stubEnv("GIT_CONFIG_NOSYSTEM", "1");
    vi.stubEnv("GIT_TERMINAL_PROMPT", "0");
    vi.stubEnv("no_proxy", "127.0.0.1");
  });
  afterEach(() => vi.unstubAllEnvs());
}

/** Runs a script in the operator's environment, and leaves this process free to serve it. */
export async function person(cwd: string, script: string, more: Record<string, string> = {}): Promise<string> {
  const { stdout } = await promisify(execFile)("sh", ["-ec", script], { cwd, env: { ...process.env, ...more } });
  return stdout.trim();
}
