/** A repository's path or URL, to be shown. A token can stand as the user, or in the query, so neither is left. */
export function withoutCredentials(repository: string): string {
  if (!/^[a-z][\w+.:-]*:\/\//i.test(repository)) return repository.replace(/^[^/:@]+:[^/]*@(?=[^/]*:)/, "");
  return repository.replace(/(?<=^[^/]*\/\/)[^/]*@/, "").replace(/[?#].*/s, "");
}
