/** Whether `error` is a system error with one of these codes. */
export function hasCode(error: unknown, ...codes: readonly string[]): boolean {
  return error instanceof Error && "code" in error && codes.includes(String(error.code));
}

/** The result of `attempt`, or null if it throws: a process or a file may go, or be closed to us, as we look at it. */
export function orNull<A>(attempt: () => A): A | null {
  try {
    return attempt();
  } catch {
    return null;
  }
}
