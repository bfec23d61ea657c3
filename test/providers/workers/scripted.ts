// A worker that does what each request's operation id says.
import { writeFileSync } from "node:fs";
import { serveProvider } from "../../../src/providers/plugin/index.ts";
import { type Provider, WorkspaceError } from "../../../src/providers/provider.ts";

const never = new Promise<never>(() => {});
const refuse = () => Promise.reject(new WorkspaceError("credential_unavailable", "secret"));

const provider: Provider = {
  name: "scripted",
  contract: { modes: [], strategies: [], finalize: false, pullRequestHints: false, ancestry: false, local: true },
  inspect: refuse,
  remove: refuse,
  async prepare({ operationId, source }, signal) {
    console.log("noise on stdout");
    process.send?.(null);
    if (operationId === "die") process.kill(process.pid, "SIGKILL");
    if (operationId === "freeze") process.kill(process.pid, "SIGSTOP");
    if (operationId === "wait") signal.addEventListener("abort", () => writeFileSync(source.repository, ""));
    if (operationId !== "answer") await never;
    return { binding: String(process.pid), branch: null, baseCommit: Object.keys(process.env).join(" ") };
  },
};

// Like any real worker, this one has something that would keep it alive.
setTimeout(() => process.exit(), 60_000);
serveProvider(process.argv[2] === "empty" ? ({ name: "empty" } as Provider) : provider);
