import { format, median } from "./numbers.ts";
import type { Samples } from "./report.ts";

const panels = [
  ["wholeRuns", "Whole runs a second", "more"],
  ["loneRunP50Ms", "A lone run, median ms", "less"],
  ["drainNoop", "Leases a second, no-op driver", "more"],
  ["drain50ms", "Leases a second, 50 ms driver", "more"],
  ["wakeP50Ms", "Commit to call, median ms", "less"],
  ["timerP99Ms", "Timer lateness, p99 ms", "less"],
  ["idleStatements", "Statements while idle", "less"],
  ["takeoverS", "Seconds to takeover", "less"],
] as const;

const [panelWidth, labelWidth, barWidth, rowHeight] = [420, 110, 230, 22];

/** A bar for the median, and a line across the range. */
function bar(system: string, values: number[], scale: number, y: number): string {
  const x = (value: number) => (Number.isFinite(value) ? Math.round(value * scale) : 0);
  const [middle, least, most] = [median(values), x(Math.min(...values)), x(Math.max(...values))];
  return `<g transform="translate(${labelWidth} ${y})">
<text x="-8" y="12" text-anchor="end">${system}</text>
<rect width="${x(middle)}" height="16" fill="${system === "moorline" ? "#2f7ed8" : "#b8c0c8"}"/>
<path d="M${least} 8H${Math.max(least, most)}" stroke="#1f2328"/>
<text x="${Math.max(most, x(middle)) + 6}" y="12">${Number.isFinite(middle) ? format(middle) : "it did not happen"}</text></g>`;
}

/** The comparison as small bar charts, each from zero on a linear scale. */
export function chart(samples: Samples): string {
  const panelHeight = Object.keys(samples).length * rowHeight + 48;
  const drawn = panels
    .filter(([figure]) => Object.values(samples).some((figures) => figure in figures))
    .map(([figure, title, better], index) => {
      const rows = Object.entries(samples).flatMap(([system, { [figure]: values }]) =>
        values ? [{ system, values }] : [],
      );
      const scale = barWidth / Math.max(1, ...rows.flatMap(({ values }) => values).filter(Number.isFinite));
      return `<g transform="translate(${16 + (index % 2) * panelWidth} ${16 + Math.floor(index / 2) * panelHeight})">
<text y="12"><tspan font-weight="bold">${title}</tspan> (${better} is better)</text>
${rows.map(({ system, values }, row) => bar(system, values, scale, 24 + row * rowHeight)).join("\n")}</g>`;
    });
  const height = Math.ceil(drawn.length / 2) * panelHeight + 16;
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${2 * panelWidth + 16} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">
<title>Moorline and its peers: medians, with ranges</title>
<rect width="100%" height="100%" fill="#fff"/>
${drawn.join("\n")}
</svg>
`;
}
