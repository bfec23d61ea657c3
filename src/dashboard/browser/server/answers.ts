// What the server answers, by the server's own types.
import type { Change } from "../../../api/following.ts";
import type { KindInfo } from "../../../api/kinds.ts";
import type * as usage from "../../../api/usage.ts";
import type { Health, JournalEntry, JournalPage, Matches, Page, Status } from "../../../api/views.ts";
import type * as answers from "../../../http/answers.ts";
import type { CallerInfo } from "../../../http/caller.ts";
import type { Stakes } from "../../../kinds/core/stakes.ts";
import type { Action, Item, Summary } from "../../../kinds/core/view.ts";
import type { Explanation } from "../../../kinds/index.ts";
import type { WaitingLine } from "../../../kinds/limit/line.ts";
import type { LimitStanding } from "../../../kinds/limit/standing.ts";
import type { PoolState } from "../../../kinds/pool/commands.ts";
import type { TaskDiff } from "../../../kinds/task/checkout.ts";
import type { Ref } from "../../../machines/core/entity.ts";

export type {
  Action,
  Change,
  Explanation,
  Health,
  Item,
  JournalEntry,
  JournalPage,
  KindInfo,
  Page,
  Ref,
  Stakes,
  Status,
  Summary,
};
export type Limit = LimitStanding;
export type Pool = typeof PoolState.Type;
export type Usage = typeof usage.Usage.Type;
export type LogPage = typeof answers.LogPage.Type;
export type TranscriptPage = typeof answers.TranscriptPage.Type;
export type Caller = CallerInfo;

/** What each route that the dashboard reads answers. */
export interface Answers {
  caller: Caller;
  explain: Explanation;
  journal: JournalPage;
  kinds: readonly KindInfo[];
  list: Page;
  search: Matches;
  stakes: Stakes;
  status: Status;
  usage: Usage;
  "usage/all": Usage;
  "limits/all": readonly Limit[];
  "limits/line": WaitingLine;
  "limits/list": readonly Limit[];
  "node/health": Health;
  "pools/list": readonly Pool[];
  "runs/log": LogPage;
  "runs/transcript": TranscriptPage;
  "tasks/diff": typeof TaskDiff.Type;
  "tenants/list": { readonly items: readonly string[]; readonly more: boolean };
}
