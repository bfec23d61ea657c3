/** A run's `input` payload. */
export interface StoredInput {
  readonly input?: unknown;
  readonly command?: readonly string[];
  readonly acp?: (typeof StartRun.Type)["acp"];
  readonly env?: Readonly<Record<string, string>>;
  /** Names only. Their values are looked up as the agent starts. */
  readonly secrets?: readonly string[];
}

export function storedInput({ database }: Toolbox, { tenant, id }: Attempt): Fx<StoredInput> {
  return Effect.map(database.run(readPayload, { tenant, kind: "run", id, name: "input" }), (body) => body ?? {});
}
