import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the README's example is the one that is run", () => {
  expect(readFileSync("README.md", "utf8")).toContain(
    `\`\`\`ts\n${readFileSync("examples/quickstart.ts", "utf8")}\`\`\``,
  );
});
