// A plugin's worker that does as the files in its directory say, and notes there its pid and every call.
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { serveProvider } from "../../src/providers/plugin/serve.ts";
import type { Provider } from "../../src/providers/provider.ts";

const at = (name: string) => join(process.argv[2]!, name);
if (existsSync(at("absent"))) process.exit(1);

const send = process.send!.bind(process);
// birpc's replies have the type "s", and their value under "r".
process.send = (message: { t: string }) =>
  send(message.t === "s" && existsSync(at("garbled")) ? { ...message, r: "token sk-secret" } : message);

function answer<A>(operation: string, operationId: string, value: A): Promise<A> {
  appendFileSync(at("calls"), `${operation} ${operationId}\n`);
  return Promise.resolve(value);
}

const ancestry = !existsSync(at("no-ancestry"));
const checkout = { binding: "b", head: "base", branch: null };
const clean = { dirty: false, untracked: false, localOnlyData: false, remotelyRecoverable: true };
const provider: Provider = {
  name: "plugin",
  contract: {
    modes: ["isolated_workspace"],
    strategies: ["git_worktree"],
    finalize: true,
    pullRequestHints: false,
    ancestry,
    local: false,
  },
  prepare: ({ operationId }) => answer("prepare", operationId, { binding: "b", branch: null, baseCommit: "base" }),
  finalize: ({ operationId }) => answer("finalize", operationId, checkout),
  inspect: ({ operationId }) =>
    answer("inspect", operationId, { ...checkout, ...clean, mergedIntoBase: ancestry || null }),
  remove: ({ operationId }) => answer("remove", operationId, { binding: "b", outcome: "removed" } as const),
};

writeFileSync(at("pid"), String(process.pid));
serveProvider(provider);
