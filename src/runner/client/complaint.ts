/**
 * An error made of what a runner said. Node puts a system error's code in its message, so `code` and `path` can be
 * given back to it, whichever build the runner is.
 */
export function withSystemCode<Thrown extends Error>(error: Thrown, directory: string): Thrown {
  const code = /\b(E[A-Z]{3,}):/.exec(error.message)?.[1];
  return code ? Object.assign(error, { code, path: directory }) : error;
}
