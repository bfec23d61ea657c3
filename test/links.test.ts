import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";

const pages = ["README.md", "bench/README.md", ...globSync("docs/**/*.md")];
const { files } = JSON.parse(readFileSync("package.json", "utf8")) as { files: string[] };
// npm adds these two unasked.
const shipped = [...files, "README.md", "LICENSE"];

const proseOf = (page: string) => readFileSync(page, "utf8").replaceAll(/^ *```.*?^ *```/gms, "");

/** As GitHub makes them, with a number after each repeat. */
function anchorsOf(page: string): string[] {
  const slugs = Array.from(proseOf(page).matchAll(/^#+ (.+)/gm), ([, heading = ""]) =>
    heading
      .toLowerCase()
      .replaceAll(/[^\w -]/g, "")
      .replaceAll(" ", "-"),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}

function faultOf(page: string, link: string): string | null {
  const [path = "", anchor] = link.split("#");
  const target = path === "" ? page : join(dirname(page), path);
  if (!existsSync(target)) return "leads nowhere";
  if (!shipped.some((entry) => `${target}/`.startsWith(`${entry}/`))) return "leads out of the package";
  return anchor === undefined || anchorsOf(target).includes(anchor) ? null : "names no heading";
}

test("every relative link in the manual resolves, here and in the package", () => {
  const links = pages.flatMap((page) =>
    Array.from(proseOf(page).matchAll(/\]\((?!\w+:)([^)]+)\)/g), ([, link = ""]) => ({
      page,
      link,
      fault: faultOf(page, link),
    })),
  );
  expect(links.length).toBeGreaterThan(pages.length);
  expect(links.filter(({ fault }) => fault !== null)).toEqual([]);
});
