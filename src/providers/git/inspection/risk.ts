import { limits } from "../../../limits.ts";
import type { Risk, RiskCode } from "../../../machines/workspace/storage.ts";

/** A risk whose subject is cut to fit. */
export function risk(code: RiskCode, subject: string | null = null): Risk {
  return { code, subject: subject ? subject.slice(0, limits.lineCharsMax).toWellFormed() : null };
}

/** One of each kind comes first, so that a list cut short still shows every kind. */
export function summarise(risks: readonly Risk[]): Risk[] {
  const subjects = new Map<RiskCode, Set<string | null>>();
  const first: Risk[] = [];
  const rest: Risk[] = [];
  for (const found of risks) {
    const seen = subjects.get(found.code) ?? new Set();
    if (seen.has(found.subject) || seen.size >= limits.risksListedMax) continue;
    (seen.size === 0 ? first : rest).push(found);
    subjects.set(found.code, seen.add(found.subject));
  }
  return [...first, ...rest];
}
