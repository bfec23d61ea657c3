// What Postgres has spent: its CPU, and the statements in its log.
import { createReadStream, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { readPidFile } from "../src/postgres/cluster.ts";
import { orNull } from "../src/process/errors.ts";

const msPerTick = 10;

/** Of the server and all its processes, those that have ended among them. Null on a system with no /proc. */
export function postgresCpuMs(directory: string): number | null {
  if (!existsSync("/proc/self/stat")) return null;
  const server = String(readPidFile(directory)!.pid);
  let ticks = 0;
  for (const pid of readdirSync("/proc").filter((name) => /^\d+$/.test(name))) {
    const stat = orNull(() => readFileSync(`/proc/${pid}/stat`, "utf8")) ?? "";
    const [, parent, ...fields] = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
    // utime, stime, cutime and cstime.
    if (pid === server || parent === server) for (const field of fields.slice(9, 13)) ticks += Number(field);
  }
  return ticks * msPerTick;
}

const quotedOrComment = /'[^']*'|"[^"]*"|(\$\w*\$)[\s\S]*?\1|--.*/g;

/** A simple query is one entry in the log, however many statements it holds. */
function statementsIn(query: string): string[] {
  return query
    .replace(quotedOrComment, (quoted) => (quoted.startsWith("--") ? "" : quoted.replaceAll(";", ",")))
    .split(";")
    .map((statement) => statement.replace(/\s+/g, " ").trim())
    .filter(Boolean);
}

/** The statements that Postgres logs for one database while the work is done. */
export async function statementsDuring(
  directory: string,
  database: string,
  work: () => Promise<unknown>,
): Promise<string[]> {
  const path = join(directory, "postgres.log");
  const start = statSync(path).size;
  await work();
  const entry = new RegExp(`^${database} LOG:  (?:statement|execute [^:]*): (.*(?:\\n\\t.*)*)`, "gm");
  const log = await text(createReadStream(path, { start }));
  return [...log.matchAll(entry)].flatMap(([, query]) => statementsIn(query!));
}
