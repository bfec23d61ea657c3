import type { KindInfo } from "../../api/kinds.ts";
import { get } from "./api.ts";

let known: readonly KindInfo[] = [];

/** The server's kinds as last read, in the order of the menu. */
export function kinds(): readonly KindInfo[] {
  return known;
}

/** Reads the kinds afresh, and says whether they have changed. */
export async function readKinds(): Promise<boolean> {
  const before = JSON.stringify(known);
  known = await get<KindInfo[]>("kinds");
  return JSON.stringify(known) !== before;
}

/** Its plural in words, such as `deploy previews`. */
export function several({ plural }: KindInfo): string {
  return plural.replaceAll("_", " ");
}
