import { basename } from "node:path";
import type { Random } from "../chaos/random.ts";
import { isWithin } from "../src/disk.ts";
import type { Summary } from "../src/kinds/core/view.ts";
import type { Explanation } from "../src/kinds/index.ts";
import { kinds } from "../src/kinds/index.ts";
import type { Clock } from "./clock.ts";
import type { Ledger, Piece } from "./ledger.ts";
import type { Machine } from "./machine.ts";
import { patienceMs, sh, succeeds, Violation, within } from "./shell.ts";

type Waiting = Summary & { readonly wait: NonNullable<Summary["wait"]> };

interface Desk {
  readonly machine: Machine;
  readonly ledger: Ledger;
  readonly clock: Clock;
  readonly random: Random;
  readonly tell: (line: string) => void;
}

export interface Goal {
  /** Whether open tasks, and what they keep, are left alone. */
  readonly keep: boolean;
  /** Whether a failure may be given up on. If not, the first fix that it names must work. */
  readonly mayGiveUp: boolean;
}

const stepsMax = 60;
const describe = ({ kind, id, state, wait }: Waiting): string => `${kind} ${id} (${state}): ${wait.reason}`;

/** An open task between its runs, and what is kept on purpose for it. */
const isKept = ({ kind, state, wait }: Waiting): boolean =>
  (kind === "lease" && state === "stopped.kept") || wait.fix?.endsWith("--status done") === true;

const riskOf = { edit: /^dirty$/, untracked: /^untracked$/, ignored: /^ignored_file$/, commit: /_commit$/ };

/** A look names each kind of work in a checkout, or all of it. One that could not be made says that anything may be lost. */
function shows({ inspection, failure, path }: Explanation<"workspace">, { kind }: Piece): boolean {
  const covers = ({ code, subject }: { code: string; subject: string | null }) =>
    code === "unknown" ||
    (code === "local_data" && basename(subject ?? "") === basename(path ?? "/none")) ||
    riskOf[kind].test(code);
  return failure !== null || (inspection?.risks ?? []).some(covers);
}

/** A person who does what `status` and `explain` say, and nothing else. */
export class Operator {
  fixes = 0;
  readonly #desk: Desk;

  constructor(desk: Desk) {
    this.#desk = desk;
  }

  /** Follows the named fixes until nothing waits, or with `keep` nothing but what open tasks keep. */
  async bringToRest({ keep, mayGiveUp }: Goal): Promise<void> {
    const { clock, ledger, tell } = this.#desk;
    const tries = new Map<string, number>();
    for (let step = 0; ; step++) {
      const isQuiet = await within(patienceMs, () => clock.isQuiet());
      const waiting = (await this.#waiting()).filter((one) => !(keep && isKept(one)));
      await ledger.check();
      if (waiting.length === 0) return;
      if (!isQuiet || step === stepsMax) throw new Violation("stuck", waiting.map(describe).join("\n"));

      const stuck = waiting.filter(({ wait }) => wait.stuck);
      // One thing's fix can wait for another's, so the least tried goes first.
      const triesOf = (one: Waiting) => tries.get(describe(one)) ?? 0;
      const [next] = stuck.toSorted((a, b) => triesOf(a) - triesOf(b));
      const [soonest] = waiting.flatMap(({ wait }) => (wait.stuck ? [] : (wait.nextAt ?? []))).sort();
      if (next !== undefined) {
        await this.#fix(next, triesOf(next), mayGiveUp);
        tries.set(describe(next), triesOf(next) + 1);
      } else if (soonest !== undefined && (await clock.isQuiet())) {
        const ms = await clock.passTo(Date.parse(soonest));
        // Anything would come to rest in the end, by the timeout of its queue.
        if (ms === null) throw new Violation("stuck", `no fix is named for ${waiting.map(describe).join("\n")}`);
        tell(`${Math.round(ms / 1000)} s pass`);
      }
    }
  }

  async #waiting(): Promise<Waiting[]> {
    const pages = await Promise.all(kinds.map((kind) => this.#desk.machine.client.get("list", { kind, limit: 200 })));
    return pages.flatMap(({ items }) => items.flatMap(({ wait, ...item }) => (wait ? { ...item, wait } : [])));
  }

  /** The named fix comes first. If that changes nothing, the reason may name a last resort. */
  async #fix(stuck: Waiting, tries: number, mayGiveUp: boolean): Promise<void> {
    const { machine, random, tell } = this.#desk;
    const holdsWork = stuck.kind === "workspace" && stuck.state.endsWith("kept");
    // Every disk takes writes again, so nothing ever has to be written off.
    const lastResort = holdsWork || mayGiveUp ? /"(moorline \S+ \S+ \S+)"/.exec(stuck.wait.reason)?.[1] : undefined;
    const line = tries === 0 ? stuck.wait.fix : (lastResort ?? stuck.wait.fix);
    if (line === null || tries > 2) throw new Violation("stuck", `its fix does not move ${describe(stuck)}`);
    tell(describe(stuck));
    if (tries === 0 && holdsWork && random.chance(0.6)) await this.#deliver(stuck.id);
    if (/^moorline discard (lease|workspace)/.test(line)) await this.#giveUp(stuck);
    const complaint = await machine.paste(line);
    tell(`$ ${line}${complaint === null ? "" : ` → ${complaint}`}`);
    this.fixes++;
  }

  /** Commits all that a kept checkout holds, and merges and pushes it. */
  async #deliver(id: string): Promise<void> {
    const { machine, tell } = this.#desk;
    const { path } = await machine.client.explain("workspace", id);
    const script = `cd $1; test -f .git; git add --all --force; git commit -qm Deliver --allow-empty || { git reset -q; exit 1; }
      cd $2; git pull -q --no-rebase --no-edit $1 HEAD; git push -q origin main`;
    const isDone = await succeeds(sh(script, await machine.present(path ?? ""), machine.repository));
    tell(isDone ? "its work is committed, merged and pushed" : "its work cannot be committed");
  }

  /** A discard may lose a lease's own files, and of a workspace what was shown. */
  async #giveUp({ kind, id }: Waiting): Promise<void> {
    const { machine, ledger } = this.#desk;
    if (kind === "lease") {
      const { ref, runId } = await machine.client.explain("lease", id);
      const { taskId, workspaceId } = await machine.client.explain("run", runId);
      if (workspaceId === null) ledger.displace(({ task }) => task === taskId);
      ledger.forgive((place) => place.includes(`/sandboxes/${basename(ref ?? "none")}/`));
      return;
    }
    const workspace = await machine.client.explain("workspace", id);
    const path = await machine.present(workspace.path ?? "/none");
    const isItsOwn = ({ task }: { task: string }) => machine.workspaces.get(task) === id;
    const isInside = (place: string, { kind }: Piece) =>
      kind === "commit" ? place !== machine.origin : isWithin(place, path);
    ledger.forgive((place, piece) => isItsOwn(piece) && isInside(place, piece) && shows(workspace, piece));
    ledger.displace(isItsOwn);
  }
}
