/** A kind's name as it is said of several: `runs`, `policies`, `patches`. */
export function plural(kind: string): string {
  if (/[^aeiou]y$/.test(kind)) return `${kind.slice(0, -1)}ies`;
  return /([sxz]|[cs]h)$/.test(kind) ? `${kind}es` : `${kind}s`;
}
