import type { KindInfo } from "../../api/kinds.ts";
import { queryOf } from "./api.ts";
import { kinds } from "./kinds.ts";

/** Narrows a list. The names are the API's. */
export type Filter = Partial<Record<"status" | "prefix" | "taskId" | "cursor", string>>;

/** A place in the dashboard. It lives in the fragment, so that the dashboard can be mounted under any path. */
export type Route =
  | { readonly page: "overview"; readonly kind?: undefined }
  | { readonly page: "list"; readonly kind: KindInfo; readonly filter: Filter }
  | { readonly page: "entity"; readonly kind: KindInfo; readonly id: string };

/** The address of a list. */
export function listAddress(kind: string, filter: Filter = {}): string {
  return `#/${kind}${queryOf(filter)}`;
}

/** The address of an entity's page. */
export function entityAddress(kind: string, id: string): string {
  return `#/${kind}${queryOf({ id })}`;
}

/** Where the address bar points. Anything unknown is the overview. */
export function currentRoute(): Route {
  const [, name, query] = /^#\/(\w+)\/?(?:\?(.*))?$/.exec(location.hash) ?? [];
  const kind = kinds().find((each) => each.name === name);
  if (kind === undefined) return { page: "overview" };
  const { id, status, prefix, taskId, cursor } = Object.fromEntries(new URLSearchParams(query));
  return id ? { page: "entity", kind, id } : { page: "list", kind, filter: { status, prefix, taskId, cursor } };
}
