import { setTimeout as sleep } from "node:timers/promises";
import type { Moorline } from "../src/index.ts";
import { deploymentKind, type HostingApi } from "./deployment.ts";
import type { FarSide } from "./far-side.ts";
import { insist } from "./insist.ts";
import type { Ledger } from "./ledger.ts";
import type { Random } from "./random.ts";

interface Site {
  isWanted: boolean;
  madeBy: string | null;
  isRemoved: boolean;
}

/** The far side of the host's own kind, the host's use of it, and the judge of both. */
export class Hosting {
  readonly api: HostingApi;
  readonly kind: ReturnType<typeof deploymentKind>;
  readonly #sites = new Map<string, Site>();
  readonly #ledger: Ledger;

  constructor(ledger: Ledger, far: FarSide, random: Random) {
    this.#ledger = ledger;
    const unreliably = async (id: string, act: (site: Site) => void) => {
      far.tally.calls++;
      if (random.chance(far.failureRate)) throw new Error("the service is busy");
      act(this.#sites.get(id)!);
      if (random.chance(far.failureRate)) throw new Error("the reply was lost");
      await sleep(random.between(0, 200));
    };
    this.api = {
      deploy: ({ id, operationId }) =>
        unreliably(id, (site) => {
          if ((site.madeBy ??= operationId) !== operationId) ledger.accuse("phantom", `${id} was deployed twice`);
        }),
      tearDown: ({ id }) =>
        unreliably(id, (site) => {
          if (site.isWanted) ledger.accuse("lost", `${id} was torn down while its task was open`);
          site.isRemoved = true;
        }),
    };
    this.kind = deploymentKind(this.api);
  }

  /** Its task may end before it has been deployed. */
  async perform(moorline: Moorline, id: string, random: Random): Promise<void> {
    const site = { isWanted: true, madeBy: null, isRemoved: false };
    this.#sites.set(id, site);
    for (const kind of ["task", "deployment"] as const) this.#ledger.saw(kind, id);
    await insist(() => moorline.tasks.create({ taskId: id }));
    await insist(() => moorline.create({ kind: this.kind, id, input: { task: id } }));
    await sleep(random.between(0, 2000));
    site.isWanted = false;
    await insist(() => moorline.tasks.update({ taskId: id, status: "done" }));
  }

  close(): void {
    for (const [id, { madeBy, isRemoved }] of this.#sites) {
      if (madeBy === null) this.#ledger.accuse("stuck", `${id} was never deployed`);
      else if (!isRemoved) this.#ledger.accuse("leaked", `${id} is still deployed`);
    }
  }
}
