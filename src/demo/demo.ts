import { styleText } from "node:util";
import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { type Failure, failure } from "../cli/failure.ts";
import { attempt, type Invocation, programName } from "../cli/invocation.ts";
import { note, withProgress, write } from "../cli/terminal.ts";
import { inert, span } from "../cli/text.ts";
import { cliLimits } from "../limits.ts";
import { quote } from "../shell.ts";
import { Installation } from "./installation.ts";
import { agents } from "./scenes/agents.ts";
import { crash } from "./scenes/crash.ts";
import { people } from "./scenes/people.ts";
import { rest } from "./scenes/rest.ts";
import { wake } from "./scenes/wake.ts";
import { workspaces } from "./scenes/workspaces.ts";

const scenes = [crash, workspaces, agents, wake, people, rest];

interface Check {
  readonly scene: string;
  readonly claim: string;
  readonly holds: boolean;
}

async function perform(installation: Installation, { json }: Invocation): Promise<Check[]> {
  const show = (line: string) => void (json ? process.stderr.write(`${line}\n`) : write(`${line}\n`));
  const style = (format: "bold" | "green" | "red", text: string) => (json ? text : styleText(format, text));
  const checks: Check[] = [];
  show("Real processes, git and Postgres, in a temporary directory.");
  show("Each ✓ is read back from the database and checked against the disk.");
  await withProgress("Starting Postgres and a supervisor", installation.serve());
  for (const [index, { title, play }] of scenes.entries()) {
    show(`\n${style("bold", `${index + 1}. ${title}`)}`);
    await play(installation, {
      say: (line) => show(`   ${inert(line)}`),
      check: (claim, holds) => {
        checks.push({ scene: title, claim: claim.replaceAll(/ +/g, " "), holds });
        show(`   ${holds ? style("green", "✓") : style("red", "✗")} ${inert(claim)}`);
      },
    });
  }
  return checks;
}

/** Plays every scene in an installation of its own, which goes however the demo ends. */
export const demo: (flags: { readonly keep: boolean }, cli: Invocation) => Effect.Effect<void, Failure, Scope.Scope> =
  Effect.fnUntraced(function* ({ keep }, cli) {
    // Closing the terminal is to clean up as Ctrl-C does.
    process.on("SIGHUP", () => process.kill(process.pid, "SIGTERM"));
    const installation = yield* Effect.acquireRelease(
      Effect.sync(() => new Installation()),
      (used) => Effect.promise(() => used.close()),
    );
    const checks = yield* attempt(() => perform(installation, cli));
    const failed = checks.filter(({ holds }) => !holds);
    const ok = failed.length === 0;
    const { url, token } = installation.connection();
    const dashboard = `${url}/#token=${token}`;
    const result = { ok, seconds: Math.round(process.uptime()), checks, ...(keep ? { dashboard } : {}) };
    const summary = `${checks.length - failed.length} of ${checks.length} checks held, in ${span(result.seconds * 1000)}.`;
    yield* attempt(() => cli.print(result, "", summary));

    if (keep) {
      note(`Dashboard  ${dashboard}`);
      note(`Try        ${programName()} status --data-dir ${quote(installation.dataDir)}`);
      note(`It stays up until Ctrl-C, or for ${span(cliLimits.demoKeepMs)}.`);
      process.exitCode = ok ? 0 : 1;
      yield* Effect.sleep(cliLimits.demoKeepMs);
    } else if (!cli.json) note(`Next: ${programName()} serve, or demo --keep to look around in the dashboard.`);
    if (!ok) yield* failure(`this did not hold: ${failed.map(({ claim }) => claim).join("; ")}`);
  });
