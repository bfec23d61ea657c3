import { expect, test } from "vitest";
import { refusal } from "../runs/scenario.ts";
import { agent } from "./agent.ts";

test("an agent that is refused the host's service name has written nothing, and may use its key again", async () => {
  const s = await agent();
  const before = await s.dump();
  expect(await refusal(s.set(s.first, { serviceName: "AI provider quota" }))).toMatch(/^forbidden: /);
  expect(await s.dump()).toBe(before);
  expect(await s.set(s.first, { serviceName: "CI" })).toMatchObject({
    replayed: false,
    monitor: { status: "scheduled", serviceName: "CI" },
  });
});
