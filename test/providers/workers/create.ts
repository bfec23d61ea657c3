// Prepares the workspaces named on the command line, all at once.
import { gitProvider } from "../../../src/providers/git/index.ts";
import { request, sourceOf } from "../requests.ts";

const [directory = "", repository = "", ...workspaces] = process.argv.slice(2);
const provider = gitProvider({ directory });
await Promise.all(
  workspaces.map((workspace) =>
    provider.prepare(
      { ...request({ workspace, source: sourceOf(repository) }), binding: null },
      AbortSignal.timeout(60_000),
    ),
  ),
);
