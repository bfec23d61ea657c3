import { inject, onTestFinished } from "vitest";
import type { Options } from "../../src/index.ts";
import { createTestKit } from "../../src/testing/index.ts";

/** A kit on the shared Postgres, closed when the test ends. */
export async function startKit(options: Partial<Options> = {}) {
  const kit = await createTestKit({ databaseUrl: inject("postgresUrl"), ...options });
  onTestFinished(() => kit.close());
  return kit;
}
