import { inject, test } from "vitest";
import { pathConformance } from "../../src/testing/index.ts";

for (const { name, run } of pathConformance({ databaseUrl: inject("postgresUrl"), atOnce: 100 }))
  test(name, run, 300_000);
