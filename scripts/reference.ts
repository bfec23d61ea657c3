// Usage: npm run reference [-- --check]
//
// Writes the reference of commands, queries and tools from their Schemas. With --check it fails if a page is stale.
import { writeGenerated } from "./generated.ts";
import { annotateWithComments } from "./reference/comments.ts";

annotateWithComments(new URL("../src/", import.meta.url));
// A static import would load the Schemas before their comments could be kept.
const { pages } = await import("./reference/pages.ts");
await writeGenerated("reference", pages);
