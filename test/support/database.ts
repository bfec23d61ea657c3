import { randomBytes } from "node:crypto";
import { inject } from "vitest";
import { query } from "./query.ts";

/** The URL of a new, empty database on the shared server. It goes when the test run ends. */
export async function freshDatabase(): Promise<string> {
  const url = new URL(inject("postgresUrl"));
  const name = `test_${randomBytes(8).toString("hex")}`;
  await query(url.href, `create database ${name} template template0`);
  url.pathname = name;
  return url.href;
}
