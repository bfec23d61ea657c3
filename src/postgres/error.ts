/** The embedded Postgres could not be started or stopped. The message is one line, with the cause and the fix. */
export class EmbeddedPostgresError extends Error {
  override readonly name = "EmbeddedPostgresError";
}

/** The line of a Postgres program's output that says why it failed. */
export function complaint(output: string): string {
  const lines = output.trim().split("\n");
  const line = lines.find((candidate) => /FATAL:|PANIC:|error:/.test(candidate)) ?? lines.at(-1);
  return line?.replace(/^.*?(FATAL|PANIC|error):\s*/, "") || "it gave no reason";
}
