import type { VNode } from "preact";
import { addressOf, pages } from "../frame/addresses.ts";
import { place } from "../frame/navigation.ts";
import { useSite } from "../frame/site.ts";
import { Card, Heading, Tabs } from "../parts/heading.tsx";
import { Loaded } from "../parts/loaded.tsx";
import { Link } from "../parts/rows.tsx";
import { sentence } from "../parts/text.ts";
import { useRead, useSteady } from "../server/reads.ts";
import type { Grouping, Measure, Period, Slice } from "./usage-figures.ts";
import { measuresOf, periods, usageBy, usageOver } from "./usage-figures.ts";

const rowsShownMax = 50;

const withChoice = (choice: Record<string, string>) => addressOf(pages.usage, { ...place.value.query, ...choice });

function BarChart({ slices, measure }: { slices: readonly Slice[]; measure: Measure }): VNode {
  const values = slices.map(({ amounts }) => (amounts ? measure.of(amounts) : 0));
  const most = Math.max(...values);
  const labelEvery = Math.ceil(slices.length / 7);
  return (
    <ol class="bars" aria-label={`${measure.label} over time`}>
      {slices.map(({ label }, at) => {
        const value = values[at] ?? 0;
        return (
          <li
            tabIndex={value > 0 ? 0 : undefined}
            aria-label={`${label}: ${measure.show(value)}`}
            data-label={(slices.length - 1 - at) % labelEvery === 0 ? label : undefined}
          >
            <span
              class={most > 0 && at === values.lastIndexOf(most) ? "peak" : undefined}
              style={{ height: `${most > 0 ? (100 * value) / most : 0}%` }}
              data-value={measure.show(value)}
            />
          </li>
        );
      })}
    </ol>
  );
}

function Breakdown({ period, sortBy }: { period: Period; sortBy: Measure }): VNode {
  const groupings: Grouping[] = ["agent", "driver", "task", ...(useSite().caller.operator ? ["tenant" as const] : [])];
  const by = groupings.find((each) => each === place.value.query.by) ?? "agent";
  const tabs = groupings.map((each) => ({ text: each, href: withChoice({ by: each }), isCurrent: each === by }));
  return (
    <Card title="Used by" beside={<Tabs label="Grouping" look="pills" tabs={tabs} />}>
      <Loaded reading={useRead(usageBy(by, period))}>
        {({ total, rows }) => {
          if (rows.length === 0) return <p class="empty">Nothing was used in this period.</p>;
          const measures = measuresOf(total);
          const largest = rows.toSorted((a, b) => sortBy.of(b) - sortBy.of(a)).slice(0, rowsShownMax);
          return (
            <div class="scrolls">
              <table>
                <thead>
                  <tr>
                    {[sentence(by), ...measures.map(({ label }) => label)].map((label) => (
                      <th scope="col">{label}</th>
                    ))}
                  </tr>
                </thead>
                <tbody>
                  {largest.map((row) => (
                    <tr>
                      <th scope="row">
                        {by === "task" && row.task ? <Link kind="task" id={row.task} /> : (row[by] ?? "None")}
                      </th>
                      {measures.map(({ of, show }) => (
                        <td>{show(of(row))}</td>
                      ))}
                    </tr>
                  ))}
                </tbody>
              </table>
              {rows.length > rowsShownMax && (
                <p class="foot">
                  These are the largest {rowsShownMax} of {rows.length.toLocaleString()}.
                </p>
              )}
            </div>
          );
        }}
      </Loaded>
    </Card>
  );
}

/** What the tenant has used: in all, over time, and by whom. */
export function UsagePage(): VNode {
  const { query } = place.value;
  const period = periods.find(({ name }) => name === query.period) ?? periods[0];
  const tabs = periods.map(({ name }) => ({
    text: name,
    href: withChoice({ period: name }),
    isCurrent: name === period.name,
  }));
  return (
    <>
      <Heading title="Usage">
        <Tabs label="Period" look="pills" tabs={tabs} />
      </Heading>
      <Loaded reading={useSteady(useRead(usageOver(period)))}>
        {({ total, slices }) => {
          const measures = measuresOf(total);
          const measure = measures.find(({ name }) => name === query.measure) ?? measures[0];
          const totals = measures.map(({ name, label, of, show }) => ({
            text: label,
            href: withChoice({ measure: name }),
            isCurrent: name === measure.name,
            count: show(of(total)),
          }));
          return (
            <>
              <div class="card">
                <Tabs label="Totals" look="totals" tabs={totals} />
                <BarChart slices={slices} measure={measure} />
              </div>
              <Breakdown period={period} sortBy={measure} />
            </>
          );
        }}
      </Loaded>
    </>
  );
}
