/** Globs as people type them, as patterns in the syntax of `.gitignore`. */
export function toPatterns(globs: readonly string[]): string[] {
  return globs.map((glob) => glob.trim().replace(/^(!?)(\.\/)+/, "$1/")).filter((pattern) => pattern !== "");
}

/** The patterns as they apply inside the submodule at `path`. One that is tied to the top applies only if it leads there. */
export function patternsWithin(patterns: readonly string[], path: string): string[] {
  return patterns.flatMap((pattern) => {
    const [, not = "", glob = ""] = /^(!?)(.*)$/s.exec(pattern) ?? [];
    if (glob.startsWith("**/") || !/\/./.test(glob)) return [pattern];
    const fromTop = glob.replace(/^\//, "");
    return fromTop.startsWith(`${path}/`) ? [`${not}${fromTop.slice(path.length)}`] : [];
  });
}

/** The one of `paths` that is `path` or a directory above it. Directories end in a slash, as git lists them. */
export function enclosing(paths: ReadonlySet<string>, path: string): string | undefined {
  for (let end = path.indexOf("/"); end >= 0; end = path.indexOf("/", end + 1)) {
    if (paths.has(path.slice(0, end + 1))) return path.slice(0, end + 1);
  }
  return paths.has(path) ? path : undefined;
}
