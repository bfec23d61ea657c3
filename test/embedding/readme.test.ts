import { readFileSync } from "node:fs";
import { expect, test } from "vitest";

test("the README's example is the one that is run", () => {
  expect(readFileSync("README.md", "utf8")).toContain(
    `\`\`\`ts\n${readFileSync("examples/quickstart.ts", "utf8")}\`\`\``,
  );
});

test("the kind that docs/guides/kinds.md opens with is the one that is run", () => {
  const [shown = "none"] = /^const Context.*?(?=```)/ms.exec(readFileSync("docs/guides/kinds.md", "utf8")) ?? [];
  expect(readFileSync("examples/preview-deployment/main.ts", "utf8")).toContain(shown);
});
