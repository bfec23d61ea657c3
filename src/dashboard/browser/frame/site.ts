import { type Context, createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Caller, KindInfo } from "../server/answers.ts";

/** Who is looking, and what kinds the server has. Every page may count on both. */
export interface Site {
  readonly caller: Caller;
  readonly kinds: readonly KindInfo[];
}

export const SiteContext: Context<Site> = createContext<Site>({
  caller: { operator: false, tenant: "", flags: [] },
  kinds: [],
});

export function useSite(): Site {
  return useContext(SiteContext);
}

/** A kind's plural in words, such as `deploy previews`. */
export function several({ plural }: KindInfo): string {
  return plural.replaceAll("_", " ");
}
