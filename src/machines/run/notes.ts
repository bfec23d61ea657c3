import type { RunContext } from "./protocol.ts";

/** What a run is told of its checkout: that its task has left another behind, and what the provider had to say. */
export function checkoutNotes(
  { binding, spec }: RunContext,
  provided: readonly string[] = [],
): Pick<RunContext, "notes"> {
  const hasMoved = binding !== null && !binding.chosen && binding.source !== spec.source?.id;
  const moved = `The task has moved from the source ${binding?.source}. What it did there is in the workspace ${binding?.workspace}, not here.`;
  const notes = hasMoved ? [moved, ...provided] : provided;
  return notes.length === 0 ? {} : { notes };
}
