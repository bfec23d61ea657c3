import { type Signal, signal } from "@preact/signals";

/** Several dashboards may be mounted on one origin. */
const key = `moorline.token:${location.pathname}`;

/** The tenant that the address names, as in `?tenant=acme`. Without one, the server chooses. */
export const namedTenant: string | null = new URLSearchParams(location.search).get("tenant") || null;

/** The server has turned this tab away. */
export const isSignedOut: Signal<boolean> = signal(false);

/** This tab's token. With a host's own authentication it has none. */
export function keptToken(): string | null {
  return sessionStorage.getItem(key);
}

export function keepToken(token: string): void {
  sessionStorage.setItem(key, token);
}

/** The headers that say who asks. */
export function credentials(token: string | null = keptToken()): Record<string, string> {
  return {
    ...(token === null ? {} : { authorization: `Bearer ${token}` }),
    ...(namedTenant === null ? {} : { "moorline-tenant": encodeURIComponent(namedTenant) }),
  };
}
