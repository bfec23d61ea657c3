import type { Moorline } from "../src/index.ts";
import { insist } from "./insist.ts";
import { crewTenant } from "./jobs.ts";
import type { Ledger } from "./ledger.ts";

const entitiesPerRevivalMin = 1000;

/** A node dies here every few seconds, so by chance some work is lost six times in a row. An operator retries it. */
export class Operator {
  revived = 0;

  async visit(moorline: Moorline): Promise<void> {
    for (const whose of [{}, crewTenant]) {
      const { stuck } = await insist(() => moorline.status(whose));
      for (const { kind, id } of stuck.filter(({ wait }) => /^it is parked: \d+ nodes/.test(wait?.reason ?? ""))) {
        this.revived++;
        await insist(() => moorline.retry({ kind, id }, whose)).catch(() => {});
      }
    }
  }

  /** Retries must not hide a fault that parks healthy work. */
  judge(ledger: Ledger, entities: number): void {
    if (this.revived > Math.ceil(entities / entitiesPerRevivalMin))
      ledger.accuse("stuck", `${this.revived} of ${entities} entities were parked, which is too many for chance`);
  }
}
