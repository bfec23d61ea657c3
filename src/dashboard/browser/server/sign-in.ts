import { type Signal, signal } from "@preact/signals";
import { credentials, isSignedOut, keepToken, keptToken } from "./credentials.ts";
import { pacing } from "./pacing.ts";
import { send, turnsAway, within } from "./request.ts";

/** What no header can hold is no token. A server may answer one that is too long by hanging up. */
const plausible = /^[ -~]{1,4096}$/;

/** Why the last link or token was not taken. */
export const rejection: Signal<"refused" | "unchecked" | null> = signal(null);

function tokenIn(tokenOrLink: string): string {
  const typed = tokenOrLink.trim();
  const linked = /#token=(.*)/.exec(typed)?.[1];
  if (linked === undefined) return typed;
  // Read as a query for its decoding, which never throws; a plus sign in a token is not a space.
  return new URLSearchParams(`t=${linked.replaceAll("+", "%2B")}`).get("t") ?? "";
}

function objectionTo(token: string): Promise<typeof rejection.value> {
  return within(pacing.answerMs, async (signal) => {
    const response = await send("api/caller", { headers: credentials(token), signal });
    return turnsAway(response) ? "refused" : response.status >= 500 ? "unchecked" : null;
  }).catch(() => "unchecked");
}

/** Tries a token, or a link that holds one. It replaces the tab's own only once the server has taken it. */
export async function signIn(tokenOrLink: string): Promise<void> {
  const token = tokenIn(tokenOrLink);
  const objection = plausible.test(token) ? await objectionTo(token) : "refused";
  const isTaken = objection === null || (objection === "unchecked" && keptToken() === null);
  rejection.value = isTaken ? null : objection;
  if (!isTaken) return;
  keepToken(token);
  isSignedOut.value = false;
}

/** Signs in with the token in `hash`, if there is one. If the address bar still shows it, `instead` takes its place. */
export async function signInByAddress(hash: string, instead: string): Promise<void> {
  if (!hash.startsWith("#token=")) return;
  if (location.hash === hash) history.replaceState(null, "", location.pathname + location.search + instead);
  await signIn(hash);
}
