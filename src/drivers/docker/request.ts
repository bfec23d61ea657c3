import { randomUUID } from "node:crypto";

/** What the bridge is to execute, and where. */
export interface BridgeRequest {
  readonly socketPath: string;
  readonly container: string;
  readonly command: readonly string[];
  readonly env: Readonly<Record<string, string>>;
  readonly cwd: string | null;
  /** For our own files in the container, until the command ends. A node of the first release names none. */
  readonly directory?: string;
}

export const newDirectory = (): string => `/tmp/moorline-${randomUUID()}`;

/**
 * The variable that carries the request. Secrets stay out of argv this way, and settings meant for the container,
 * such as PATH or NODE_OPTIONS, cannot act on the bridge.
 */
export const requestVariable = "MOORLINE_BRIDGE_REQUEST";
