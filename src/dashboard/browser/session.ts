/** Several dashboards may be mounted on one origin. */
const key = `moorline.token:${location.pathname}`;

/** Keeps a token for this tab. It takes the token itself, or a whole link that holds one. */
export function keepToken(tokenOrLink: string): void {
  const typed = tokenOrLink.trim();
  const linked = /#token=(.*)/.exec(typed)?.[1];
  // Read as a query for its decoding, which never throws; a plus sign in a token is not a space.
  const token = linked === undefined ? typed : new URLSearchParams(`t=${linked.replaceAll("+", "%2B")}`).get("t");
  sessionStorage.setItem(key, token ?? "");
}

/** Moves a token from the address bar into the tab's storage, and says whether there was one. */
export function takeTokenFromAddress(): boolean {
  if (!location.hash.startsWith("#token=")) return false;
  keepToken(location.hash);
  history.replaceState(null, "", location.pathname + location.search);
  return true;
}

/** Whether this tab was given a token. With a host's own authentication it has none. */
export function hasToken(): boolean {
  return Boolean(sessionStorage.getItem(key));
}

/** The tenant that the address names, as in `?tenant=acme`. Without one, the server chooses. */
export const tenant: string | null = new URLSearchParams(location.search).get("tenant");

/** The headers that say who asks. A token that no header can hold is left out, and refused like any wrong one. */
export function credentials(): Record<string, string> {
  const token = sessionStorage.getItem(key) ?? "";
  return {
    ...(/^[ -~]+$/.test(token) ? { authorization: `Bearer ${token}` } : {}),
    ...(tenant ? { "moorline-tenant": encodeURIComponent(tenant) } : {}),
  };
}
