/** What a write-off leaves behind, and where. The journal keeps it, since nothing else will. */
export type Left = Readonly<Record<string, string | null>>;

/** Gives up on the far side, and calls nobody. */
export type WriteOff =
  /** An operator's word that it will not be deleted. */
  | { type: "write_off"; left: Left }
  /** An operator's word that its machine is gone for good. */
  | { type: "host.retired"; left: Left };

/** The last way out, for a discard that the far side does not carry out. */
export function orWriteOff(kind: string, id: string): string {
  return `If it cannot be deleted, leave it where it is with "moorline discard ${kind} ${id} --write-off".`;
}
