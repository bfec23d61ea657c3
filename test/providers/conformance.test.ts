import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { gitProvider } from "../../src/providers/git/index.ts";
import { pluginProvider } from "../../src/providers/plugin/index.ts";
import { type Provider, WorkspaceError } from "../../src/providers/provider.ts";
import { providerConformance } from "../../src/testing/provider-conformance.ts";
import type { MakeProvider } from "../../src/testing/provider-trial.ts";
import { git, makeProject, write } from "../support/git.ts";
import { sourceOf } from "./requests.ts";

const { root, repository } = makeProject(mkdtempSync(join(tmpdir(), "moorline-test-")));
const directory = join(root, "data");
afterAll(() => rmSync(root, { recursive: true, force: true }));

const suite = (make: MakeProvider) =>
  providerConformance(make, {
    source: sourceOf(repository),
    addWork: ({ path = root }) => write(path, { work: "" }),
    loseCheckout: ({ path }) => rmSync(path!, { recursive: true }),
  });

const command = [
  process.execPath,
  "--conditions=moorline-source",
  join(import.meta.dirname, "../../examples/plugin-provider/worker.ts"),
  directory,
];

describe.each<[string, MakeProvider]>([
  ["in process", () => gitProvider({ directory })],
  ["as a plugin", () => pluginProvider({ name: "git", command })],
])("the git provider %s", (_how, make) => {
  for (const { name, run } of suite(make)) test.concurrent(name, run);
});

const sound = gitProvider({ directory });

/** Knows nothing of `rebuiltAt`, `fingerprint` or a discard with no binding. */
const asReleased = {
  ...sound,
  async prepare(request, signal) {
    const { rebuiltAt: _, ...prepared } = await sound.prepare(request, signal);
    return prepared;
  },
  async inspect(request, signal) {
    const { fingerprint: _, ...inspection } = await sound.inspect(request, signal);
    return inspection;
  },
  remove: (request, signal) =>
    request.binding === "" ? Promise.reject(new WorkspaceError("binding_mismatch")) : sound.remove(request, signal),
} satisfies Provider;

describe("a provider that was written for the first release", () => {
  const options = { source: sourceOf(repository), addWork: ({ path = root }) => write(path, { work: "" }) };
  for (const { name, run } of providerConformance(() => asReleased, options)) test.concurrent(name, run);
});

test.concurrent.for<[string, string, Partial<Provider>]>([
  [
    "removes without a last look",
    "remove keeps work",
    { remove: (it, signal) => sound.remove({ ...it, discard: true }, signal) },
  ],
  [
    "ignores deadlines",
    "past its deadline",
    { inspect: (it) => sound.inspect({ ...it, deadline: Date.now() + 60_000 }, AbortSignal.timeout(60_000)) },
  ],
  [
    "ignores generations",
    "earlier generation",
    { remove: (it, signal) => sound.remove({ ...it, generation: 2 }, signal) },
  ],
  [
    "overlooks untracked files",
    "sees work",
    { inspect: async (it, signal) => ({ ...(await sound.inspect(it, signal)), untracked: false }) },
  ],
  [
    "cleans a checkout for each run",
    "checkout that exists",
    {
      async prepare(it, signal) {
        const prepared = await sound.prepare(it, signal);
        git(prepared.path!, "clean", "-fd");
        return prepared;
      },
    },
  ],
  [
    "gives one fingerprint for everything",
    "fingerprint",
    { inspect: async (it, signal) => ({ ...(await sound.inspect(it, signal)), fingerprint: "same" }) },
  ],
  [
    "only says that it has discarded",
    "no binding",
    { remove: async ({ binding }) => ({ binding, outcome: "removed" }) },
  ],
  ["rebuilds in silence", "vanished", asReleased],
  ["declares a finalize that it lacks", "finalize", { finalize: undefined }],
])("a provider that %s is told which rule it broke", async ([, rule, flaw]) => {
  const broken = suite(() => ({ ...sound, ...flaw })).find(({ name }) => name.includes(rule));
  await expect(broken?.run()).rejects.toThrow(`The provider broke the rule "${broken?.name}": `);
});
