import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import * as Effect from "effect/Effect";
import type { Moorline } from "../../api/promises.ts";
import type { Driver } from "../../drivers/driver.ts";
import { createHandler } from "../../http/handler.ts";
import { nodeListener } from "../../http/node.ts";
import type { StoredInput } from "../../kinds/run/stored-input.ts";
import type { Database } from "../../sql/database.ts";
import { readPayload } from "../../sql/reads.ts";
import type { AgentScript } from "./script.ts";
import { openStage } from "./stage.ts";

/** What a kit lends to its script. */
interface Lent {
  readonly directory: string;
  readonly drivers: readonly Driver[];
  readonly database: Database["Service"];
  /** Serves the tools, so it must outlast the nodes. */
  readonly client: Moorline;
}

/** A script at work. */
export interface Scripting {
  readonly toolsUrl: string;
  close(): void;
}

/** Has `drivers` launch `script` in place of every command, and serves the runs' tools on loopback. */
export async function startScripting(
  { directory, drivers, database, client }: Lent,
  script: AgentScript,
): Promise<Scripting> {
  const stage = await openStage(directory, script);
  const server = createServer(nodeListener(createHandler(client, { token: randomUUID() })));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const execs = drivers.map((driver) => [driver, driver.exec?.bind(driver)] as const);
  for (const driver of drivers) {
    // A script is in this process, which a stand-in inside a sandbox could not reach.
    delete driver.exec;
    driver.launch = async ({ tenant, run, launch: { env, cwd } }) => {
      const stored = database.run(readPayload, { tenant, kind: "run", id: run ?? "", name: "input" });
      const { acp } = (await Effect.runPromise(stored)) as StoredInput;
      return stage.launch({ env, acp: acp ? { model: acp.model, mode: acp.mode } : null }, cwd);
    };
  }
  return {
    toolsUrl: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp`,
    close() {
      for (const [driver, exec] of execs) {
        delete driver.launch;
        if (exec) driver.exec = exec;
      }
      stage.close();
      server.close().closeAllConnections();
    },
  };
}
