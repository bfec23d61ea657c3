import { limits } from "../../../limits.ts";
import type { InnerRisk, Risk, RiskCode } from "../../../machines/workspace/storage.ts";

/** A risk whose subject is cut to fit. */
export function risk<Code extends InnerRisk["code"]>(
  code: Code,
  subject: string | null = null,
): { code: Code; subject: string | null } {
  return { code, subject: subject ? subject.slice(0, limits.lineCharsMax).toWellFormed() : null };
}

/** The risk of the submodule at `path`, in which `found` was found. It names the innermost submodule. */
export function submoduleRisk(path: string, found: InnerRisk & Pick<Risk, "inner">): Risk {
  if (found.inner === undefined) return { ...risk("submodule", path), inner: found };
  return { ...risk("submodule", `${path}/${found.subject}`), inner: found.inner };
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
