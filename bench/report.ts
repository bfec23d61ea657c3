import { format, median } from "./numbers.ts";
import { isMoorline } from "./systems/source.ts";

/** Every sample, by system and figure. Infinity is something that never happened, and is null in JSON. */
export type Samples = Record<string, Record<string, number[]>>;

export interface Verdict {
  readonly target: string;
  readonly measured: number;
  readonly met: boolean;
}

export function mediansOf(samples: Samples): Record<string, Record<string, number>> {
  const each = (figures: Samples[string]) => Object.entries(figures).map(([name, values]) => [name, median(values)]);
  return Object.fromEntries(
    Object.entries(samples).map(([system, figures]) => [system, Object.fromEntries(each(figures))]),
  );
}

/** Judges each target for which there are figures. */
export function judge(samples: Samples): Verdict[] {
  const medians = mediansOf(samples);
  const of = (figure: string, system = "moorline") => medians[system]?.[figure] ?? Number.NaN;
  const against = (figure: string, system: string) => of(figure) / of(figure, system);
  const againstBest = (figure: string, prefix = "") => {
    const peers = Object.keys(medians).filter((name) => !isMoorline(name) && name.startsWith(prefix));
    const figures = peers.flatMap((name) => medians[name]?.[figure] ?? []);
    return figures.length === 0 ? Number.NaN : of(figure) / Math.min(...figures);
  };
  const least = (what: string, measured: number, bound: number) => ({
    target: `${what}: at least ${bound}`,
    measured,
    met: Number.isFinite(measured) && measured >= bound,
  });
  const most = (what: string, measured: number, bound: number) => ({
    target: `${what}: at most ${bound}`,
    measured,
    met: measured <= bound,
  });
  return [
    least("Whole runs / graphile-tuned", against("wholeRuns", "graphile-tuned"), 1),
    least("Whole runs / DBOS", against("wholeRuns", "dbos"), 2),
    most("A lone run / DBOS", against("loneRunP50Ms", "dbos"), 1),
    least("Whole runs / dbos-tuned", against("wholeRuns", "dbos-tuned"), 2),
    most("A lone run / dbos-tuned", against("loneRunP50Ms", "dbos-tuned"), 1),
    most("Statements for a run under load", of("statementsLoaded"), 3),
    most("Statements for a run alone", of("statementsAlone"), 10),
    least("Whole runs on a shared workspace / the baseline", against("workspaceRuns", "baseline"), 1),
    least("Whole runs under a limit / with none", of("limitedRuns") / of("limitlessRuns"), 0.7),
    most("Time added to a host's transaction / graphile-worker", againstBest("hostMs", "graphile"), 2),
    least("50 ms drain / graphile-tuned", against("drain50ms", "graphile-tuned"), 0.7),
    least("No-op drain / graphile-tuned", against("drainNoop", "graphile-tuned"), 0.5),
    least("No-op drain / graphile-docs", against("drainNoop", "graphile-docs"), 1.5),
    most("Commit to call / graphile-worker", againstBest("wakeP50Ms", "graphile"), 1.3),
    most("Timer lateness / the best peer", againstBest("timerP99Ms"), 0.05),
    most("Early timers in any run", Math.max(...(samples.moorline?.timersEarly ?? [Number.NaN])), 0),
    most("Idle statements", of("idleStatements"), 0),
    most("Seconds to takeover by another host", of("takeoverS"), 12),
    most("Seconds to takeover after a restart", of("restartS"), 1),
    least("Drain of a tenfold backlog / the usual", of("drainTenfold") / of("drainSmall"), 0.8),
    most("Start-up with history / with none", of("startUpMsFull") / of("startUpMsEmpty"), 1.3),
    most("Wake with history / with none", of("wakeMsFull") / of("wakeMsEmpty"), 1.3),
    most("Memory with history / with none", of("residentMbFull") / of("residentMbEmpty"), 1.3),
    most("A new checkout of 10 files / by hand", of("checkoutTinyMs") / of("checkoutTinyByHandMs"), 2),
    most("A new checkout of 1,000 files / by hand", of("checkoutUsualMs") / of("checkoutUsualByHandMs"), 2),
    least("Steady rate, last quarter / second", of("steadyRateLate") / of("steadyRateEarly"), 0.9),
    most("Steady memory, last quarter / second", of("steadyMbLate") / of("steadyMbEarly"), 1.1),
  ].filter(({ measured }) => !Number.isNaN(measured));
}

function cell(values: number[] | undefined): string {
  if (values === undefined) return "";
  const [least, most] = [format(Math.min(...values)), format(Math.max(...values))];
  return least === most ? least : `${format(median(values))} (${least} to ${most})`;
}

function table([head = [], ...rows]: string[][]): string {
  const widths = head.map((_, column) => Math.max(...[head, ...rows].map((row) => row[column]?.length ?? 0)));
  const line = (row: string[]) => `| ${row.map((text, column) => text.padEnd(widths[column] ?? 0)).join(" | ")} |`;
  return [head, widths.map((width) => "-".repeat(width)), ...rows].map(line).join("\n");
}

const isOfWholeRuns = (figure: string) =>
  /^(whole|lone|statements|client|workspace|limited|limitless)[A-Z]/.test(figure);

function figureTable(samples: Samples, title: string, belongs: (figure: string) => boolean): string[] {
  const figures = [...new Set(Object.values(samples).flatMap((one) => Object.keys(one)))].filter(belongs);
  const systems = Object.keys(samples).filter((one) => figures.some((name) => samples[one]?.[name]));
  const rows = figures.map((name) => [name, ...systems.map((one) => cell(samples[one]?.[name]))]);
  return rows.length === 0 ? [] : [table([[title, ...systems], ...rows])];
}

/** Medians with their ranges, whole runs first, and the verdicts, as Markdown. */
export function tables(samples: Samples): string {
  return [
    ...figureTable(samples, "Whole runs", isOfWholeRuns),
    ...figureTable(samples, "Figure", (figure) => !isOfWholeRuns(figure)),
    table([
      ["Target", "Measured", "Verdict"],
      ...judge(samples).map(({ target, measured, met }) => [target, format(measured), met ? "met" : "MISSED"]),
    ]),
  ].join("\n\n");
}
