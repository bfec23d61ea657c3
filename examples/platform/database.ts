// The platform's own tables. Moorline keeps its schema beside them, in the same database.
import { drizzle } from "drizzle-orm/node-postgres";
import { pgTable, text, uuid } from "drizzle-orm/pg-core";

export const customers = pgTable("customers", {
  id: uuid().primaryKey().defaultRandom(),
  token: text().notNull(),
});

export const tickets = pgTable("tickets", {
  id: uuid().primaryKey().defaultRandom(),
  customer: uuid().notNull(),
  title: text().notNull(),
});

export async function openDatabase(url: string) {
  const db = drizzle(url);
  await db.execute(`
    create table if not exists customers (id uuid primary key default gen_random_uuid(), token text not null unique);
    create table if not exists tickets (
      id uuid primary key default gen_random_uuid(), customer uuid not null references customers, title text not null
    )`);
  return db;
}

export type Database = Awaited<ReturnType<typeof openDatabase>>;
