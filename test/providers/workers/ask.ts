import { gitProvider } from "../../../src/providers/git/index.ts";
import { sendTo } from "../../../src/providers/reply.ts";
import { request, sourceOf } from "../requests.ts";

// Prepares or discards one workspace, and prints "done" or the reason for the failure.
const [directory = "", operation, repository = ""] = process.argv.slice(2);
const base = request({ source: sourceOf(repository), deadline: Date.now() + 3_600_000 });
const [name, changes] =
  operation === "prepare"
    ? (["prepare", { binding: null }] as const)
    : (["remove", { binding: "", discard: true }] as const);
const reply = await sendTo(gitProvider({ directory }))(name, { ...base, ...changes }, new AbortController().signal);
console.log("failure" in reply ? reply.failure.reason : "done");
