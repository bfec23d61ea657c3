import { superuser } from "./cluster.ts";
import { shortPrefix } from "./ownership.ts";

/** The URL of the embedded Postgres whose socket is in that directory. */
export function embeddedUrl(socketDirectory: string): string {
  return `postgresql://${superuser}@${encodeURIComponent(socketDirectory)}:5432/postgres`;
}

/** Whether a URL leads to an embedded Postgres. It has no mark, since other clients would send one to the server. */
export function isEmbedded(url: string): boolean {
  const directory = new RegExp(`^postgresql://${superuser}@(%2F[^:/]+):5432/`).exec(url)?.[1]?.replaceAll("%2F", "/");
  return directory !== undefined && (directory.endsWith("/socket") || directory.startsWith(shortPrefix));
}
