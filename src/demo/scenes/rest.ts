import { readdirSync } from "node:fs";
import { join } from "node:path";
import type { Scene } from "../scene.ts";

export const rest: Scene = {
  title: "Everything comes to rest",
  async play(installation, { say, check }) {
    const { client } = installation;
    const leases = (await client.get("list", { kind: "lease" })).items;
    const kept = leases.filter(({ wait }) => wait !== null);
    say(`The ${kept.length} sandboxes that were kept for later runs are given up now.`);
    for (const { id } of kept) await client.post("discard", { kind: "lease", id });
    const settled = await Promise.all(
      leases.map(({ id }) => installation.when("lease", id, ({ wait }) => wait === null)),
    );
    await installation.until("the last runner to exit", () => installation.processes().length === 0);

    const entries = readdirSync(join(installation.dataDir, "sandboxes"));
    check(
      `all ${leases.length} leases are settled, and no sandbox, runner or agent is left`,
      settled.every(({ resource }) => resource === "destroyed") && entries.every((name) => name.startsWith(".")),
    );
    // A kept checkout is inspected again from time to time, and is not stuck meanwhile.
    const stuck = await installation.until("the kept checkouts to be shown", async () => {
      const status = await client.get("status", {});
      return status.stuck.length >= 2 ? status.stuck : null;
    });
    check(
      "only the two kept checkouts ask for attention, each with its reason and a command",
      stuck.length === 2 && stuck.every(({ kind, wait }) => kind === "workspace" && wait?.fix),
    );
  },
};
