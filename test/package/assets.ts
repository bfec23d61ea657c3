// Run beside the installed package: what is found by path or loaded late must have been packed too.
import assert from "node:assert/strict";
import { createHandler } from "moorline";
import manifest from "moorline/package.json" with { type: "json" };
import { createTestKit } from "moorline/testing";

// The drivers' SDKs are not installed, which must not matter until a driver is called.
for (const path of Object.keys(manifest.exports)) {
  if (!path.endsWith(".json")) await import(`moorline${path.slice(1)}`);
}

const kit = await createTestKit();
try {
  const handler = createHandler(kit.moorline, { authenticate: () => ({}) });
  const get = async (path: string) => {
    const response = await handler(new Request(`http://localhost/${path}`, { headers: { host: "localhost" } }));
    assert.equal(response.status, 200, path);
    return response.text();
  };
  const assets = (await get("")).match(/assets\/[\w.-]+/g) ?? [];
  assert.ok(assets.length > 0);
  for (const path of [...assets, "charts/errand.svg", "openapi.json"]) await get(path);
} finally {
  await kit.close();
}
