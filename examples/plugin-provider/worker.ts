// A plugin's worker. The supervisor starts it with:
//   pluginProvider({ name: "worktrees", command: ["node", "worker.ts", "/var/lib/checkouts"] })
import { gitProvider, serveProvider } from "moorline";

const directory = process.argv[2] ?? "checkouts";
console.log(`Keeping checkouts in ${directory}`);

// Any object with a contract, `prepare`, `inspect` and `remove` can stand here.
serveProvider(gitProvider({ directory }));
