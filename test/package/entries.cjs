// Every entry point can be required, and is then the very module that `import` gives.
// The drivers' SDKs are not installed, which must not matter until a driver is called.
const assert = require("node:assert/strict");
const manifest = require("moorline/package.json");

for (const path of Object.keys(manifest.exports).filter((each) => !each.endsWith(".json"))) {
  const name = `moorline${path.slice(1)}`;
  const required = require(name);
  assert.notDeepEqual(Object.keys(required), [], name);
  setImmediate(async () => assert.deepEqual({ ...required }, { ...(await import(name)) }));
}
