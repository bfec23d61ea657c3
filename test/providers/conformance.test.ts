import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { gitProvider } from "../../src/providers/git/index.ts";
import { pluginProvider } from "../../src/providers/plugin/index.ts";
import type { Provider } from "../../src/providers/provider.ts";
import { providerConformance } from "../../src/testing/provider-conformance.ts";
import type { MakeProvider } from "../../src/testing/provider-trial.ts";
import { makeProject, write } from "../support/git.ts";
import { sourceOf } from "./requests.ts";

const { root, repository } = makeProject(mkdtempSync(join(tmpdir(), "moorline-test-")));
const directory = join(root, "data");
afterAll(() => rmSync(root, { recursive: true, force: true }));

const suite = (make: MakeProvider) =>
  providerConformance(make, { source: sourceOf(repository), addWork: ({ path = root }) => write(path, { work: "" }) });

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
  ["declares a finalize that it lacks", "finalize", { finalize: undefined }],
])("a provider that %s is told which rule it broke", async ([, rule, flaw]) => {
  const broken = suite(() => ({ ...sound, ...flaw })).find(({ name }) => name.includes(rule));
  await expect(broken?.run()).rejects.toThrow(`The provider broke the rule "${broken?.name}": `);
});
