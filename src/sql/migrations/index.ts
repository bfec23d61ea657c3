import { claim } from "../routines/claim.ts";
import { lock } from "../routines/lock.ts";
import { renew } from "../routines/renew.ts";
import { write } from "../routines/write.ts";
import { tables } from "./0001-tables.ts";
import { guards } from "./0002-guards.ts";
import { sharing } from "./0003-sharing.ts";
import { sharedCommits } from "./0004-shared-commits.ts";
import { store } from "./0005-store.ts";

interface Migration {
  /** Code that knows at least this many migrations still works once this one has run. */
  readonly usableFrom: number;
  readonly statements: (schema: string) => string[];
}

/**
 * In order. A migration's version is its position, counted from one. The routines that a released one creates are part of
 * its text, so a changed routine takes a new file and a new migration. Only the first release's nodes call `write` and `claim`.
 */
export const migrations: readonly Migration[] = [
  {
    usableFrom: 1,
    statements: (s) => [...tables(s), ...[lock, write, claim, renew].flatMap(({ create }) => create(s))],
  },
  { usableFrom: 1, statements: guards },
  { usableFrom: 1, statements: sharing },
  { usableFrom: 1, statements: sharedCommits },
  { usableFrom: 1, statements: store },
];
