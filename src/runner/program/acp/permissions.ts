import type { PermissionOption, ToolKind } from "@agentclientprotocol/sdk";
import type { Turn } from "../../runners.ts";

type Policy = NonNullable<Turn["acp"]>["permissions"];

const reads: ReadonlySet<ToolKind> = new Set(["read", "search"]);

/**
 * The option that a policy picks, if there is one. It never allows "always": the agent would remember that beyond
 * this run, and the next may have another policy.
 */
export function choose(
  policy: Policy,
  kind: ToolKind,
  options: readonly PermissionOption[],
): PermissionOption | undefined {
  const offered = (wanted: PermissionOption["kind"]) => options.find((option) => option.kind === wanted);
  const allowed = policy === "allow" || (policy === "allow_reads" && reads.has(kind));
  return (allowed ? offered("allow_once") : undefined) ?? offered("reject_once") ?? offered("reject_always");
}
