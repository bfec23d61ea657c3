import { credentials } from "./session.ts";

/** An answer from the server that is not a success. */
export class Refused extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** One sentence about a failed request. */
export function describe(error: unknown): string {
  return error instanceof TypeError ? "the server cannot be reached" : (error as Error).message;
}

type Query = Readonly<Record<string, string | number | null | undefined>>;

/** A query string, without the values that are absent or empty. */
export function queryOf(query: Query): string {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return given.length === 0 ? "" : `?${new URLSearchParams(given)}`;
}

/** Fetches a path below the dashboard's own, as the operator. */
export async function request(path: string, init: RequestInit = {}): Promise<Response> {
  const headers = { ...credentials(), ...(init.body ? { "content-type": "application/json" } : {}) };
  const response = await fetch(path, { ...init, headers, cache: "no-store" });
  if (response.ok) return response;
  const answer = await response.json().catch(() => null);
  throw new Refused(response.status, answer?.error?.message ?? `the server answered ${response.status}`);
}

/** Reads from the API. */
export async function get<Answer>(path: string, query: Query = {}): Promise<Answer> {
  return (await request(`api/${path}${queryOf(query)}`)).json();
}

/** Sends a command. */
export async function post(path: string, input: object): Promise<void> {
  const response = await request(`api/${path}`, { method: "POST", body: JSON.stringify(input) });
  await response.text();
}
