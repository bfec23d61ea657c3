import type { Kind } from "../machines/core/protocols.ts";
import { type Failure, misuse } from "./failure.ts";
import { asWord } from "./flags.ts";
import type { Invocation } from "./invocation.ts";

/** The kind that was typed, in the singular or the plural. It is typed as a built-in one, as in the library's inputs. */
export async function kindMeant(cli: Invocation, typed: string): Promise<Kind> {
  const word = asWord(typed);
  const known = await cli.client
    .get("kinds", {})
    .catch((error: Failure) => (error.code === "not_found" ? null : Promise.reject(error)));
  // A supervisor of the first release has no such route, and no kind whose name ends in s.
  if (known === null) return word.replace(/s$/, "") as Kind;
  const meant =
    known.find(({ name }) => name === word) ?? known.find(({ name, plural }) => [plural, `${name}s`].includes(word));
  if (meant !== undefined) return meant.name as Kind;
  const names = known.map(({ name }) => name).join(", ");
  throw misuse(`${JSON.stringify(typed)} is not a kind; give one of ${names}; see ${cli.command("kinds")}`);
}
