import { type Signal, signal } from "@preact/signals";
import type { Answers } from "./answers.ts";
import { credentials, isSignedOut } from "./credentials.ts";
import { pacing } from "./pacing.ts";

/** A request that did not succeed. The code is Moorline's, or `unanswered` if no answer of Moorline's came. */
export class Failure extends Error {
  readonly code: string;

  constructor(code: string, message: string) {
    super(message);
    this.code = code;
  }
}

export function asFailure(error: unknown): Failure {
  return error instanceof Failure ? error : new Failure("unanswered", "the supervisor cannot be reached");
}

/** Counts the requests that ran out of time. Each is a reason to doubt the connection. */
export const timeouts: Signal<number> = signal(0);

export type Query = Readonly<Record<string, string | number | boolean | null | undefined>>;

/** A query string, without the values that are absent or empty. */
export function queryOf(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length === 0 ? "" : `?${new URLSearchParams(given)}`;
}

/** Whether this is a 401, or a host's redirect to its own sign-in page. */
export function turnsAway({ status, type }: Response): boolean {
  return status === 401 || type === "opaqueredirect";
}

/** Fetches a path below the dashboard's own. */
export function send(path: string, init: RequestInit): Promise<Response> {
  return fetch(path, { headers: credentials(), ...init, cache: "no-store", redirect: "manual" });
}

/** The response, if it is a success. */
export async function accepted(response: Response): Promise<Response> {
  if (response.ok) return response;
  if (turnsAway(response)) {
    isSignedOut.value = true;
    throw new Failure("forbidden", "you are not signed in");
  }
  const { error } = await response.json().catch(() => ({}));
  if (typeof error?.code === "string") throw new Failure(error.code, error.message);
  throw new Failure("unanswered", `the supervisor cannot be reached: a proxy answered ${response.status}`);
}

/** Gives up on a request, its body included, after the time. It fails only with a `Failure`. */
export async function within<Answer>(ms: number, ask: (signal: AbortSignal) => Promise<Answer>): Promise<Answer> {
  const late = new AbortController();
  const timer = setTimeout(() => late.abort(), ms);
  try {
    return await ask(late.signal);
  } catch (error) {
    if (!late.signal.aborted) throw asFailure(error);
    if (ms > pacing.probeMs) timeouts.value++;
    throw new Failure("unanswered", `the supervisor did not answer within ${ms / 1000} s`);
  } finally {
    clearTimeout(timer);
  }
}

const slowRoutes = ["stakes", "tasks/diff", "discard"];
const patienceFor = (route: string) => (slowRoutes.includes(route) ? pacing.slowAnswerMs : pacing.answerMs);

/** Reads from the API. `stop` frees the connection of a read that is no longer wanted. */
export function get<Route extends keyof Answers>(
  route: Route,
  query: Query = {},
  stop?: AbortSignal,
): Promise<Answers[Route]> {
  return within(patienceFor(route), async (late) => {
    const signal = stop ? AbortSignal.any([late, stop]) : late;
    return (await accepted(await send(`api/${route}${queryOf(query)}`, { signal }))).json();
  });
}

/** Reads one of the dashboard's files. */
export function getText(path: string): Promise<string> {
  return within(pacing.slowAnswerMs, async (signal) => (await accepted(await send(path, { signal }))).text());
}

/** Sends a command. */
export function post(route: string, input: object): Promise<{ readonly unchanged?: true }> {
  const init = {
    method: "POST",
    headers: { ...credentials(), "content-type": "application/json" },
    body: JSON.stringify(input),
  };
  return within(patienceFor(route), async (signal) =>
    (await accepted(await send(`api/${route}`, { ...init, signal }))).json(),
  );
}
