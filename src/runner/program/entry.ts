// The one program: a runner, its bridge, its warden's helper and a sandbox's porter. Each loads only its own part.
import "./node-20.ts";
import type { PorterStart } from "../../sandbox/porter/main.ts";

/** The loader calls this, since a porter may have no file to be started from. */
export async function porter(start: PorterStart): Promise<void> {
  await (await import("../../sandbox/porter/main.ts")).serve(start);
}

const [role, argument = ""] = process.argv.slice(2);
if (role === "runner") void import("./main.ts").then(({ run }) => run(JSON.parse(argument)));
if (role === "orphans") void import("./orphans.ts").then(({ lookAfter }) => lookAfter(JSON.parse(argument)));
if (role === "bridge") void import("./bridge.ts");
