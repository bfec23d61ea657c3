import * as Effect from "effect/Effect";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { limits } from "../../src/limits.ts";
import { Duration, parse, Time } from "../../src/scalars.ts";

/** The value, or the refusal's message. */
const read = (schema: typeof Duration | typeof Time) => (input: unknown) =>
  Effect.runSync(Effect.catch(parse(schema, input), ({ message }) => Effect.succeed(message)));
const [duration, time] = [read(Duration), read(Time)];
const seeded = { seed: 20_260_131, numRuns: 300 };
const oneLine = /^[^\p{Cc}\p{Cs}]{1,400}$/u;

describe("a duration", () => {
  const units = [
    [1000, ["s", "sec", "secs", "second", "seconds"]],
    [60_000, ["m", "min", "mins", "minute", "minutes"]],
    [3_600_000, ["h", "hr", "hrs", "hour", "hours"]],
    [86_400_000, ["d", "day", "days"]],
  ] as const;
  const part = fc
    .record({
      hundredths: fc.integer({ min: 0, max: 50_000 }),
      unit: fc.constantFrom(...units.flatMap(([ms, names]) => names.map((name) => ({ ms, name })))),
      gap: fc.constantFrom("", " ", "  "),
      shouted: fc.boolean(),
    })
    .map(({ hundredths, unit, gap, shouted }) => ({
      text: `${hundredths / 100}${gap}${shouted ? unit.name.toUpperCase() : unit.name}`,
      ms: (hundredths * unit.ms) / 100,
    }));

  test("is exactly the sum of its parts, however they are spelt and spaced", () => {
    const typed = [fc.array(part, { minLength: 1, maxLength: 3 }), fc.constantFrom("", " ", ", ", " and ")] as const;
    fc.assert(
      fc.property(...typed, fc.constantFrom("", " ", "\n"), (parts, joint, padding) => {
        const text = padding + parts.map((one) => one.text).join(joint) + padding;
        expect(duration(text)).toBe(parts.reduce((sum, { ms }) => sum + ms, 0));
      }),
      seeded,
    );
  });

  test("is refused whole when any part of it is not understood", () => {
    const junk = fc.constantFrom("5", "5 parsecs", "soon", "ago", "-5m", "1,5h", "1:30", "1e3s", "5 constructor", "½h");
    fc.assert(
      fc.property(part, junk, ({ text }, word) => {
        for (const typed of [word, `${text} ${word}`])
          expect(duration(typed)).toMatch(/is not a duration; give a number and a unit/);
      }),
      seeded,
    );
  });

  test("of any text is whole milliseconds within the limit, or a refusal of one line", () => {
    const texts = fc.oneof(
      fc.string({ unit: "binary" }),
      fc.string({ unit: fc.constantFrom(..."0159.,- smhdy\n\0".split("")) }),
    );
    fc.assert(
      fc.property(fc.oneof(texts, fc.double()), (input) => {
        const ms = duration(input);
        if (typeof ms === "string") expect(ms).toMatch(oneLine);
        else expect(Number.isInteger(ms) && ms >= 0 && ms <= limits.durationMsMax).toBe(true);
      }),
      seeded,
    );
  });

  test("is at most ten years, and a fraction of a millisecond is rounded up", () => {
    expect([limits.durationMsMax, "10y", 0.2].map(duration)).toEqual([limits.durationMsMax, 3652.5 * 86_400_000, 1]);
    for (const input of [limits.durationMsMax + 1, "10y 1d", -1]) expect(duration(input)).toMatch(/ten years/);
  });
});

describe("a time", () => {
  const instant = fc.integer({ min: 0, max: Date.UTC(2200, 0) });
  const local = (ms: number) => new Date(ms).toISOString().slice(0, -1);
  const two = (n: number) => String(Math.floor(n)).padStart(2, "0");

  test("is the same instant at any offset, however it is spelt", () => {
    const spelling = [
      fc.constantFrom("T", "t", " "),
      fc.constantFrom(":", ""),
      fc.constantFrom("", " ", "\n"),
    ] as const;
    fc.assert(
      fc.property(instant, fc.integer({ min: -720, max: 840 }), ...spelling, (ms, minutes, t, colon, padding) => {
        const offset = `${minutes < 0 ? "-" : "+"}${two(Math.abs(minutes) / 60)}${colon}${two(Math.abs(minutes) % 60)}`;
        expect(time(`${padding}${local(ms + minutes * 60_000).replace("T", t)}${offset}${padding}`)).toBe(ms);
      }),
      seeded,
    );
  });

  test("without an offset is refused as ambiguous", () => {
    fc.assert(
      fc.property(instant, fc.constantFrom(16, 19, 23), (ms, length) => {
        expect(time(local(ms).slice(0, length))).toMatch(/has no offset, so it is ambiguous/);
      }),
      seeded,
    );
  });

  test("of any other text is refused in one line", () => {
    fc.assert(
      fc.property(fc.string({ unit: "binary" }), (text) => {
        expect(time(text)).toMatch(oneLine);
      }),
      seeded,
    );
  });

  test.for([
    "2030-02-30T09:00:00Z",
    "2030-01-31T25:00:00Z",
    "2030-01-31",
    "31/01/2030 09:00 UTC",
    "1896080400",
    "tomorrow",
  ])("such as %s is refused with an example", (text) =>
    expect(time(text)).toMatch(/is not a time; give ISO 8601 with an offset, such as/),
  );

  test("is never rounded to before the instant that it names", () => {
    expect(time("1970-01-01T00:00:00.0001Z")).toBe(1);
  });
});
