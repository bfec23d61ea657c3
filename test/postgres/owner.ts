// Owns an embedded Postgres until it is killed or its stdin closes, and prints the URL.
import { startPostgres } from "../../src/postgres/index.ts";

const postgres = await startPostgres({ directory: process.argv[2] ?? "" });
console.log(postgres.url);
process.stdin.on("end", () => void postgres.stop()).resume();
