// A place in the dashboard lives in the fragment, so that the dashboard can be mounted under any path.
import { type Query, queryOf } from "../server/request.ts";

export interface Place {
  /** A kind's name, one of `pages`, or empty for the first page. */
  readonly page: string;
  readonly query: Readonly<Partial<Record<string, string>>>;
}

/** No kind's name has a dash. */
export const pages = { limits: "-/limits", usage: "-/usage" } as const;

export function addressOf(page: string, query: Query = {}): string {
  return `#/${page}${queryOf(query)}`;
}

export function entityAddress(kind: string, id: string, tab?: string): string {
  return addressOf(kind, { id, tab });
}

export function placeAt(address: string): Place {
  const [, page = "", query] = /^#\/((?:-\/)?\w+)\/?(?:\?(.*))?$/.exec(address) ?? [];
  return { page, query: Object.fromEntries(new URLSearchParams(query)) };
}
