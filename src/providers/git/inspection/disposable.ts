/** What tools make again, and nobody writes by hand. As with any glob, only an ignored path is lost by it. */
const defaults = [
  "node_modules",
  "__pycache__",
  "**/.husky/_",
  ".pytest_cache",
  ".mypy_cache",
  ".ruff_cache",
  ".eslintcache",
  "*.tsbuildinfo",
  ".DS_Store",
];

/** The defaults, and globs as people type them, as patterns in the syntax of `.gitignore`. The last match decides. */
export function toPatterns(globs: readonly string[]): string[] {
  const typed = globs.map((glob) => glob.trim().replace(/^(!?)(\.\/)+/, "$1/"));
  return [...defaults, ...typed.filter((pattern) => pattern !== "")];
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

/** The directories above `path`, outermost first. Directories end in a slash, as git lists them. */
export function directoriesAbove(path: string): string[] {
  const found: string[] = [];
  for (let end = path.indexOf("/"); end >= 0 && end < path.length - 1; end = path.indexOf("/", end + 1)) {
    found.push(path.slice(0, end + 1));
  }
  return found;
}

/** The one of `paths` that is `path` or a directory above it. */
export function enclosing(paths: ReadonlySet<string>, path: string): string | undefined {
  return [...directoriesAbove(path), path].find((candidate) => paths.has(candidate));
}
