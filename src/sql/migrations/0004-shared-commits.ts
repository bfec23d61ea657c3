import { commit } from "../routines/commit.ts";
import { readAndWatch } from "../routines/read.ts";

/** Lets commands share commits. The first migration's routines stay, for the nodes that know only those. */
export function sharedCommits(s: string): string[] {
  return [
    // Each writer's latest shared commit, so that a lost answer can be found again. The spare room keeps updates in the page.
    `create table ${s}.commits (
  writer text collate "C" primary key,
  serial bigint not null,
  at_ms bigint not null,
  answer json
) with (fillfactor = 20)`,
    ...commit.create(s),
    ...readAndWatch.create(s),
  ];
}
