import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { freshDatabase } from "../support/database.ts";

// Metrics belong to the process, so only a new one shows how they start.
const host = `
  import { createHandler } from "moorline";
  import { createTestKit } from "moorline/testing";
  const kit = await createTestKit({ databaseUrl: process.argv[1] });
  const handler = createHandler(kit.moorline, { authenticate: () => ({}) });
  await kit.moorline.runs.start({ taskId: "t", leases: [{ driver: "fake" }] });
  await kit.quiet();
  const response = await handler(new Request("http://localhost/metrics", { headers: { host: "localhost" } }));
  process.stdout.write(await response.text());
  await kit.close();`;

let scraped: string;
let families: { name: string; type: string }[];

beforeAll(async () => {
  const args = ["--conditions=moorline-source", "--input-type=module", "--eval", host, await freshDatabase()];
  scraped = (await promisify(execFile)(process.execPath, args)).stdout;
  families = [...scraped.matchAll(/^# TYPE (\S+) (\S+)$/gm)].map(([, name, type]) => ({ name: name!, type: type! }));
});

const valueOf = (series: string) =>
  Number(
    scraped
      .split("\n")
      .find((line) => line.startsWith(`${series} `))
      ?.slice(series.length),
  );

test("a call is timed in seconds, and in milliseconds as before", () => {
  const labels = 'effect="lease.acquire",result="done"';
  const both = (part: string) => ["seconds", "ms"].map((unit) => valueOf(`moorline_call_duration_${unit}_${part}`));
  expect(both(`count{${labels}}`)).toEqual([1, 1]);
  const [seconds, ms] = both(`sum{${labels}}`);
  expect(seconds! * 1000).toBeCloseTo(ms!);
  expect(valueOf(`moorline_call_duration_seconds_bucket{${labels},le="300"}`)).toBe(1);
});

test("what has not happened yet is there, at zero", () => {
  const series = ["moorline_parked_total", "moorline_spares_drawn_total", "moorline_admission_wait_seconds_count"];
  expect(series.map(valueOf)).toEqual([0, 0, 0]);
});

test("names and lines follow Prometheus's conventions", () => {
  for (const { name, type } of families) {
    expect(name).toMatch(/^moorline(_[a-z]+)+$/);
    expect(scraped).toContain(`# HELP ${name} `);
    expect(name.endsWith("_total"), name).toBe(type === "counter");
    if (type === "histogram") expect(name).toMatch(/_seconds$|^moorline_call_duration_ms$/);
  }
  const samples = scraped.split(/(?<=\n)/).filter((line) => !line.startsWith("#"));
  for (const line of samples) expect(line).toMatch(/^\w+(\{\w+="[^"]*"(,\w+="[^"]*")*\})? [\d.e-]+\n$/);
  expect(new Set(samples.map((line) => line.split(" ")[0])).size).toBe(samples.length);
});

test("the manual lists every metric, with its type", () => {
  const manual = readFileSync(new URL("../../docs/reference/http.md", import.meta.url), "utf8");
  const listed = [...manual.matchAll(/^\| `(moorline_\w+)` +\| (\w+)/gm)].map(([, name, type]) => `${name} ${type}`);
  expect(listed.sort()).toEqual(families.map(({ name, type }) => `${name} ${type}`).sort());
});
