// A plugin's worker that is absent until the file named on its command line exists.
import { existsSync } from "node:fs";

if (existsSync(process.argv[2] ?? "")) {
  const { serveProvider } = await import("../../src/providers/plugin/serve.ts");
  const { fakeProvider } = await import("../../src/testing/fake-provider.ts");
  serveProvider(fakeProvider("plugin"));
}
