// The build's last step, run from dist. It replaces contents.js with a module that needs no file but those it imports.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { browserFiles } from "./browser-files.ts";
import { bundle } from "./bundle.ts";

const here = import.meta.dirname;
const write = (name: string, text: string) => writeFileSync(join(here, name), text);

function filesIn(folder: string, pattern: RegExp): [name: string, text: string][] {
  const names = readdirSync(folder).filter((name) => pattern.test(name));
  return names.map((name) => [name, readFileSync(join(folder, name), "utf8")]);
}

function noticeOf(folder: string): string {
  const { name, version, license } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const source = `${name} ${version} (${license}), whose source is the npm package of that name and version.`;
  return [source, ...filesIn(folder, /^(licen[cs]e|notice)/i).map(([, text]) => text)].join("\n\n");
}

const packages = new Set<string>();
for (const name of ["program", "chart"] as const) {
  const built = await bundle(name);
  const gzipped = `Buffer.from("${built.gzipped.toString("base64")}", "base64")`;
  write(`${name}.js`, `export default { digest: "${built.digest}", gzipped: ${gzipped} };\n`);
  for (const folder of built.packages) packages.add(folder);
}

const page = await bundle("page");
for (const folder of page.packages) packages.add(folder);
write("NOTICES.txt", ["The scripts here include these packages.", ...[...packages].map(noticeOf)].join("\n\n---\n\n"));

const browser = await Promise.all(
  [...browserFiles(async () => page)].map(async ([name, make]) => [name, await make()]),
);
write("browser.js", `export default new Map(${JSON.stringify(browser)});\n`);

write(
  "contents.js",
  `const scripts = { program: () => import("./program.js"), chart: () => import("./chart.js") };
export const packed = async (name) => (await scripts[name]()).default;
export const browserFile = async (name) => (await import("./browser.js")).default.get(name) ?? null;
`,
);
