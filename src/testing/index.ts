export { driverConformance } from "./driver-conformance.ts";
export { type FakeDriver, fakeDriver } from "./fake-driver.ts";
export { type FakeProvider, fakeProvider } from "./fake-provider.ts";
export { createTestKit, type TestKit } from "./kit.ts";
export { pathConformance } from "./path-conformance.ts";
export { providerConformance } from "./provider-conformance.ts";
export type { AgentScript } from "./scripted/script.ts";
