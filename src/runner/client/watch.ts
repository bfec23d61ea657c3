import { runnerLimits } from "../../limits.ts";
import type { Runner } from "../../machines/run/runner.ts";
import { liveness } from "../../process/identity.ts";
import { knock } from "../../process/sockets.ts";
import { type KnownApproval, type Observation, RunnerGone } from "../runners.ts";
import { paths } from "../state/layout.ts";
import type { Request } from "../state/protocol.ts";
import { checkpointOf, newsOf } from "../state/record.ts";
import { Countdown } from "../state/time.ts";
import { call, dies, soon } from "./call.ts";
import { examine, recordOf } from "./evidence.ts";

type Question = Request<"watch">["params"];

/** Waits for news of `run`. The runner holds each call open until it has some, or a heartbeat is due. */
export async function watch(
  runner: Runner,
  run: string,
  knownSession: string | null,
  signal: AbortSignal,
  approval: KnownApproval | null = null,
): Promise<Observation> {
  const record = recordOf(runner);
  const known = record && newsOf(record, run, knownSession);
  if (known) return known;

  const question = { run, knownSession, approval };
  const done = new AbortController();
  const either = AbortSignal.any([signal, done.signal]);
  const waits = [nextNews(runner, question, either)];
  const noProgressMs = record?.waits?.noProgressMs ?? null;
  if (noProgressMs !== null) waits.push(silence(runner, noProgressMs, either));
  try {
    return await Promise.race(waits);
  } catch (error) {
    if (!(error instanceof RunnerGone)) throw error;
  } finally {
    done.abort();
  }
  await soon(async () => !(await worksOutOfReach(runner)), Infinity, signal);
  return lastWord(runner, question, signal);
}

/** A runner whose directory was deleted takes no calls, and works on within its limits. */
async function worksOutOfReach({ directory, process }: Runner): Promise<boolean> {
  return liveness(process) === "alive" && (await knock(paths.socket(directory, process))) !== "answers";
}

async function nextNews(runner: Runner, question: Question, signal: AbortSignal): Promise<Observation> {
  for (;;) {
    const news = await call(runner, "watch", question, signal);
    if (news) return news;
  }
}

/** Resolves when a runner has left a greeting unanswered for the no-progress limit. */
async function silence(runner: Runner, noProgressMs: number, signal: AbortSignal): Promise<Observation> {
  const patienceMs = Math.max(noProgressMs, runnerLimits.answerMs);
  for (;;) {
    await pause(Math.min(noProgressMs, runnerLimits.heartbeatMs), signal);
    const round = new AbortController();
    const either = AbortSignal.any([signal, round.signal]);
    const answered = call(runner, "hello", null, either).then(() => true);
    // The wait is in two parts, so that a node which was itself frozen reads the answer before it judges.
    const late = pause(patienceMs / 2, either).then(() => pause(patienceMs / 2, either));
    if (!(await Promise.race([answered, late]).finally(() => round.abort()))) return { type: "unresponsive" };
  }
}

/** What a runner that has gone left behind. */
async function lastWord(runner: Runner, { run, knownSession }: Question, signal: AbortSignal): Promise<Observation> {
  const record = recordOf(runner);
  const news = record && newsOf(record, run, knownSession);
  if (news) return news;
  // An ACP agent exits when its input closes. Judged too early, it would block its own resumption.
  if (record && checkpointOf(record, run)) {
    await dies(async () => (await examine(runner, run)).processes, runnerLimits.exitMs, signal);
  }
  const { exit, checkpoint } = await examine(runner, run);
  return exit ? { type: "exited", exit, checkpoint } : { type: "lost" };
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = () => {
      countdown.set(null);
      reject(signal.reason);
    };
    const countdown = new Countdown(() => {
      signal.removeEventListener("abort", abort);
      resolve();
    }).set(ms);
    signal.addEventListener("abort", abort, { once: true });
  });
}
