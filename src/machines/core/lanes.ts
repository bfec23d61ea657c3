/**
 * A lane says what a call needs of the node that makes it. Nodes claim only from the lanes that they serve, and each
 * need has its own cap on calls in flight, so that one cannot crowd out another.
 */
export const needs = {
  /** Reads our own tables. Every node serves it. */
  database: "database",
  runner: "runner",
  watch: "watch",
  acquire: (driver: string): string => `acquire:${driver}`,
  launch: (driver: string): string => `launch:${driver}`,
  release: (driver: string): string => `release:${driver}`,
  checkout: (provider: string): string => `checkout:${provider}`,
  /** A run's calls on a checkout that exists, which must not queue behind clones. */
  use: (provider: string): string => `use:${provider}`,
  cleanup: (provider: string): string => `cleanup:${provider}`,
  /** Cleanup that can be judged only by a provider that tells merge ancestry. */
  ancestry: (provider: string): string => `ancestry:${provider}`,
  hook: (name: string): string => `hook:${name}`,
} as const;

export function lane(need: string, host: string | null = null): string {
  return host === null ? need : `${need}@${host}`;
}

export function parseLane(name: string): { readonly need: string; readonly host: string | null } {
  const at = name.indexOf("@");
  return at < 0 ? { need: name, host: null } : { need: name.slice(0, at), host: name.slice(at + 1) };
}
