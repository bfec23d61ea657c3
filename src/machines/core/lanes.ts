/**
 * A lane says what a call needs of the node that makes it. Nodes claim only from the lanes that they serve, and each
 * need has its own cap on calls in flight, so that one cannot crowd out another.
 */
export const needs = {
  /** Reads our own tables. Every node serves it. */
  database: "database",
  hook: (name: string): string => `hook:${name}`,
  /** One of the host's own kinds. */
  kind: (name: string): string => `kind:${name}`,
} as const;

export function lane(need: string, host: string | null = null): string {
  return host === null ? need : `${need}@${host}`;
}

export function parseLane(name: string): { readonly need: string; readonly host: string | null } {
  const at = name.indexOf("@");
  return at < 0 ? { need: name, host: null } : { need: name.slice(0, at), host: name.slice(at + 1) };
}
