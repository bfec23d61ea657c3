import { existsSync } from "node:fs";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";

const { values } = parseArgs({ options: { check: { type: "boolean" } } });

/** Writes the files that differ. With --check it writes nothing, and fails with the npm script that would. */
export async function writeGenerated(script: string, files: ReadonlyMap<string, string>): Promise<void> {
  for (const [name, text] of files) {
    const path = join(import.meta.dirname, "..", name);
    if (existsSync(path) && (await readFile(path, "utf8")) === text) continue;
    if (values.check) {
      console.error(`${name} is stale; run: npm run ${script}`);
      process.exitCode = 1;
    } else {
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
      console.log(`wrote ${name}`);
    }
  }
}
