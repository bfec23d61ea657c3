import { test } from "vitest";
import { MockDaytona } from "../drivers/support/daytona.ts";
import { MockE2b } from "../drivers/support/e2b.ts";
import { reach, serve } from "../drivers/support/service.ts";
import { servedFleet } from "./served.ts";
import { playStory } from "./story.ts";

test.for([
  { driver: "e2b", makeMock: () => new MockE2b() },
  { driver: "daytona", makeMock: () => new MockDaytona() },
] as const)("a task outlives its supervisor and its sandbox, on the mock of $driver", ({ driver, makeMock }, context) =>
  playStory(async ({ origin }) => {
    const mock = await serve(makeMock());
    const fleet = await servedFleet(context, driver, reach(mock));
    return { ...fleet, repository: origin, left: async () => [...mock.sandboxes.keys()] };
  }),
);
