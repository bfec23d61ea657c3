import { limits } from "./limits.ts";

/** How deep a payload lies in the message that carries it, with room to spare. */
const envelopeDepth = 8;

/** Where the string that opens at `start` closes. */
function endOfString(json: string, start: number): number {
  for (let at = json.indexOf('"', start + 1); at >= 0; at = json.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (json[at - 1 - backslashes] === "\\") backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return json.length;
}

/** Reads JSON's punctuation, and builds nothing. It stops at the first limit that is passed. */
function excessIn(json: string, depthMax: number, valuesMax = Infinity, keysMax = Infinity): string | null {
  const outerKeys: number[] = [];
  let keys = 0;
  let values = 1;
  for (let at = 0; at < json.length; at++) {
    const character = json[at];
    if (character === '"') at = endOfString(json, at);
    else if (character === ",") values++;
    else if (character === ":") keys++;
    else if (character === "]" || character === "}") keys = outerKeys.pop() ?? 0;
    else if (character === "[" || character === "{") {
      if (outerKeys.push(keys) > depthMax) return nestedTooDeeply;
      keys = 0;
      if (json[at + 1] !== "]" && json[at + 1] !== "}") values++;
    }
    if (values > valuesMax) return `holds over ${valuesMax} values`;
    if (keys > keysMax) return `holds an object with over ${keysMax} keys`;
  }
  return null;
}

export const nestedTooDeeply: string = `is nested over ${limits.jsonDepthMax} deep`;

/** Why a message from outside must not be parsed, if so. Its size is no guide: a `[` costs a hundred bytes of heap. */
export function excessInMessage(json: string): string | null {
  return excessIn(json, limits.jsonDepthMax + envelopeDepth, limits.jsonValuesMax, limits.jsonKeysMax);
}

/** The JSON of an object, or null if one of its fields is nested too deeply. It throws as `JSON.stringify` does. */
export function stringifyFields(fields: unknown): string | null {
  try {
    const json = JSON.stringify(fields);
    return excessIn(json, limits.jsonDepthMax + 1) === null ? json : null;
  } catch (error) {
    if (error instanceof RangeError && error.message.includes("stack")) return null;
    throw error;
  }
}
