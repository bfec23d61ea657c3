// A supervisor with the default settings and the directory-sandbox driver. It answers any message with its usage.
import { createMoorline, type Options } from "../../src/index.ts";
import { type RemoteDriverOptions, remoteDriver } from "../../test/support/remote-driver.ts";

export type NodeSettings = Options & { readonly driver: RemoteDriverOptions };

export interface Usage {
  readonly residentMb: number;
  readonly cpuMs: number;
}

function tell(): void {
  const { user, system } = process.cpuUsage();
  process.send?.({ residentMb: process.memoryUsage.rss() / 1e6, cpuMs: (user + system) / 1000 } satisfies Usage);
}

const { driver, ...options } = JSON.parse(process.argv[2]!) as NodeSettings;
await createMoorline({ ...options, drivers: [remoteDriver(driver)] });
process.on("message", tell).on("disconnect", () => process.exit());
tell();
