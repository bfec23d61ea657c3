// A supervisor in a process of its own, for the test that kills one.
import { createMoorline } from "moorline";
import { preview } from "./main.ts";

const [databaseUrl = "", schema, dataDir] = process.argv.slice(2);
await createMoorline({ databaseUrl, schema, dataDir, kinds: [preview], claimTtl: "2s" });
