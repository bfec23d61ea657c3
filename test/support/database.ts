import { randomBytes } from "node:crypto";
import pg from "pg";
import { inject } from "vitest";

/** Runs one statement on a connection of its own, and returns the rows. */
export async function query<Row extends pg.QueryResultRow>(
  url: string,
  statement: string,
  values?: unknown[],
): Promise<Row[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query<Row>(statement, values)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new, empty database on the shared server. It goes when the test run ends. */
export async function freshDatabase(): Promise<string> {
  const url = new URL(inject("postgresUrl"));
  const name = `test_${randomBytes(8).toString("hex")}`;
  await query(url.href, `create database ${name} template template0`);
  url.pathname = name;
  return url.href;
}
