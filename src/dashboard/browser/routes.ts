import { queryOf } from "./api.ts";

/** Each kind's heading, in the order of the menu. */
export const headings: Readonly<Record<string, string>> = {
  task: "Tasks",
  run: "Runs",
  lease: "Leases",
  workspace: "Workspaces",
  monitor: "Monitors",
  source: "Sources",
  handover: "Handovers",
  sweep: "Sweeps",
  errand: "Errands",
};

/** Every kind, in the order of the menu. */
export const kinds = Object.keys(headings);

/** Narrows a list. The names are the API's. */
export type Filter = Partial<Record<"status" | "prefix" | "taskId" | "cursor", string>>;

/** A place in the dashboard. It lives in the fragment, so that the dashboard can be mounted under any path. */
export type Route =
  | { readonly page: "overview"; readonly kind?: undefined }
  | { readonly page: "list"; readonly kind: string; readonly filter: Filter }
  | { readonly page: "entity"; readonly kind: string; readonly id: string };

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
  const kind = kinds.find((each) => each === name);
  if (kind === undefined) return { page: "overview" };
  const { id, status, prefix, taskId, cursor } = Object.fromEntries(new URLSearchParams(query));
  return id ? { page: "entity", kind, id } : { page: "list", kind, filter: { status, prefix, taskId, cursor } };
}
