import { setTimeout as sleep } from "node:timers/promises";
import * as Command from "effect/cli/Command";
import type { Explanation } from "../../kinds/index.ts";
import { cliLimits, pacing } from "../../limits.ts";
import { quote } from "../../shell.ts";
import { anchorCommand } from "../command-paths.ts";
import { failure, misuse } from "../failure.ts";
import { runEnded } from "../following.ts";
import { handler, type Invocation } from "../invocation.ts";
import { pointed } from "../render.ts";
import { checkedRepository, tracks } from "../repository.ts";
import { sourceFor } from "../source.ts";
import { note, withProgress } from "../terminal.ts";
import { showLog } from "./output.ts";
import { runFlags } from "./run-flags.ts";

type Flags = Command.Command.Config.Infer<typeof runFlags>;

const flagOf = (name: string) => `--${name.replace(/[A-Z]/, (capital) => `-${capital.toLowerCase()}`)}`;

function contradiction(flags: Flags): string | null {
  const given = (...names: (keyof Flags)[]) => names.find((name) => flags[name] !== undefined);
  if (flags.task === "") return "--task: must not be empty";
  if (!flags.command[0]) return "give the command to run after --, as in: run --task ID -- echo hello";
  if (flags.acp && !flags.prompt) return "--acp needs --prompt TEXT";
  const forAgent =
    given("prompt", "permissions", "approvalTimeout", "model", "agentMode") ?? (flags.continue && "continue");
  if (!flags.acp && forAgent) return `${flagOf(forAgent)} needs --acp`;
  if (given("repo") && given("source")) return "give --repo or --source, not both";
  if (given("branch") && !given("repo", "source")) return "--branch needs --repo or --source";
  const setting = given("base", "disposable", "copy", "setup", "setupTimeout", "cooldown");
  return setting && !given("repo") ? `${flagOf(setting)} needs --repo` : null;
}

/** Checks all that can be checked, and only then changes anything. */
async function start(flags: Flags, cli: Invocation) {
  const { client } = cli;
  const { repo, base: baseRef, branch, driver, prompt, after } = flags;
  const problem = contradiction(flags);
  if (problem !== null) throw misuse(problem);
  const given = repo === undefined ? null : await checkedRepository(cli, { repository: repo, branch, baseRef });
  const [{ drivers, drained }, task] = await Promise.all([
    client.get("node/health", {}),
    client.find("task", flags.task),
  ]);
  if (!drivers.includes(driver))
    throw failure(`there is no driver ${driver}; use ${drivers.join(" or ")}, or add it to moorline.config.ts`);

  const { sourceId, repository } =
    given === null
      ? { sourceId: flags.source, repository: null }
      : await sourceFor(cli, { repository: given, baseRef }, task);
  const origin = repository ?? (sourceId === undefined ? null : (await client.explain("source", sourceId)).repository);
  const command = await anchorCommand(flags.command, {
    name: origin === null ? "sandbox" : "checkout",
    local: cli.isLocal && driver === "local",
    empty: origin === null && task === null,
    has: async (path) => origin !== null && tracks({ repository: origin, branch, baseRef }, path),
    searchPath: flags.env.PATH ?? process.env.PATH ?? "",
  });

  if (repository !== null && sourceId !== undefined) {
    const { disposable, copy, setup, setupTimeout, cooldown } = flags;
    await client.post("sources/define", {
      sourceId,
      repository,
      baseRef,
      disposable,
      copy,
      setup,
      setupTimeout,
      cooldown,
    });
  }
  const { key, agent, mode, onBusy, spec, keepWarm, keepStopped, deadline, queueTimeout, retries, env } = flags;
  const { permissions, approvalTimeout, model, agentMode } = flags;
  const policy = after === "destroy" && !flags.continue ? "ephemeral" : "reuse_by_workspace";
  const started = await client.post("runs/start", {
    taskId: flags.task,
    parentTaskId: flags.parent,
    key,
    agent,
    mode,
    onBusy,
    sourceId,
    branch,
    command,
    env,
    secrets: flags.secret,
    acp: prompt
      ? { prompt, permissions, approvalTimeout, model, mode: agentMode, continue: flags.continue || undefined }
      : undefined,
    leases: [{ driver, policy, spec, keepWarm, keepStopped }],
    disposition: after,
    onInterrupt: flags.onInterrupt,
    priority: flags.priority,
    deadline,
    noProgressTimeout: flags.noProgressTimeout,
    queueTimeout,
    retries,
  });
  if (started.replayed) note("That key has been used for this task, so this is the run that it started.");
  else if (drained) note(`The supervisor is drained, so the run waits for: ${cli.command("resume")}`);
  else if (task?.ownerRunId) note(`The run is queued behind ${task.ownerRunId}, which has the task.`);
  return started;
}

/** The run that follows this one automatically. It is made in the commit that ends this one. */
async function retryOf({ client }: Invocation, { id, taskId }: Explanation<"run">): Promise<string | null> {
  const { runs } = await client.explain("task", taskId);
  for (const later of runs.slice(runs.findIndex((one) => one.id === id) + 1)) {
    if ((await client.explain("run", later.id)).retryOf === id) return later.id;
  }
  return null;
}

/** A run that is slow to start prints nothing, so this says why. */
async function explainDelay(cli: Invocation, runId: string): Promise<void> {
  const { status, wait } = pointed(cli, await cli.client.explain("run", runId));
  if (status === "queued" && wait !== null)
    note(`The run has not started: ${wait.reason}. See: ${cli.command("status")}`);
}

/** An agent that waits for a person prints nothing either. */
async function announceApprovals(cli: Invocation, runId: string, signal: AbortSignal): Promise<void> {
  for (let told: string | undefined; ; await sleep(cliLimits.reconnectMs, undefined, { signal })) {
    const approval = await cli.client.explain("run", runId).then(
      (run) => run.approval,
      () => null,
    );
    if (approval === null || approval.id === told) continue;
    told = approval.id;
    const answer = cli.command(`approve ${runId} --approval=${quote(approval.id)}`);
    note(`The agent asks: ${approval.title}. Allow it with this, or the same with deny: ${answer}`);
  }
}

async function awaitEnd(cli: Invocation, runId: string, flags: Flags): Promise<void> {
  const over = new AbortController();
  if (flags.permissions === "ask") announceApprovals(cli, runId, over.signal).catch(() => {});
  const shown = cli.json ? Promise.resolve() : showLog(cli, runId, true);
  const ending = shown.then(() => runEnded(cli.client, runId)).finally(() => over.abort());
  const run = await withProgress(`Waiting for ${runId}; Ctrl-C leaves it running`, ending);
  const { status, exitCode, reason, detail, workspacePath } = run;
  const program = reason === "program_missing" || reason === "spawn_failed" ? ` (${flags.command[0]})` : "";
  const outcome = `run ${runId} ${status.replace("_", " ")}${detail === null ? "" : `: ${detail}`}${program}`;
  const next = status === "succeeded" || !flags.retries ? null : await retryOf(cli, run);
  if (next !== null) {
    note(`${outcome}; run ${next} tries again`);
    return awaitEnd(cli, next, flags);
  }
  await cli.print({ runId, status, exitCode, reason, detail });
  if (status !== "succeeded") throw failure(`${outcome}; see ${cli.command(`explain run ${runId}`)}`);
  if (!cli.json) note(workspacePath === null ? outcome : `${outcome}, in ${workspacePath}`);
}

export const run = Command.make(
  "run",
  runFlags,
  handler(async (flags, cli) => {
    const started = await start(flags, cli);
    const { runId } = started;
    if (flags.wait) {
      setTimeout(() => void explainDelay(cli, runId).catch(() => {}), 2 * pacing.overdueMs).unref();
      return awaitEnd(cli, runId, flags);
    }
    await cli.print(started, runId);
    if (!cli.json) note(`Follow it with: ${cli.command(`logs ${runId} --follow`)}`);
  }),
).pipe(
  Command.withDescription("Run a command or an agent on a task, in a sandbox or a checkout"),
  Command.withExamples([
    { command: "moorline run --task fix-login --repo . --wait -- npm test" },
    { command: 'moorline run --task docs --acp --prompt "Fix the typos" --after keep_running -- my-agent' },
  ]),
);
