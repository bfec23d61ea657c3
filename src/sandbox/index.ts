import { sandboxLimits } from "../limits.ts";
import { Connection, type Timing, unlessAborted } from "./node/connection.ts";
import { sandboxOn } from "./node/proxy.ts";
import { type Address, type Exec, SandboxError, type Sandboxes } from "./sandbox.ts";

export { localOutput, type Output } from "./output.ts";
export * from "./sandbox.ts";

/** A node's side of its sandboxes. It keeps one porter for each address that is in use, or lately was. */
export function makeSandboxes(exec: Exec, timing: Partial<Timing> = {}): Sandboxes {
  const latest = new Map<string, Connection>();
  const open = new Set<Connection>();
  let isClosed = false;

  function connectionTo(address: Address): Connection {
    const key = JSON.stringify([address.tenant, address.lease, address.driver, address.ref, address.generation]);
    const found = latest.get(key);
    if (found?.isUsable) return found;
    const connection = new Connection((command, signal) => exec(address, command, signal), {
      ...sandboxLimits,
      ...timing,
    });
    latest.set(key, connection);
    open.add(connection);
    connection.ended.addEventListener("abort", () => {
      open.delete(connection);
      if (latest.get(key) === connection) latest.delete(key);
    });
    return connection;
  }

  return {
    async use(address, fence, signal, work) {
      signal.throwIfAborted();
      if (isClosed) throw new SandboxError("unreachable", { cause: new Error("The node is closing.") });
      const connection = connectionTo(address);
      const marks = [
        [`generation ${address.tenant}/${address.lease}`, address.generation],
        [`epoch ${address.tenant}/${fence.holder}`, fence.epoch],
      ] as const;
      const over = new AbortController();
      const abort = () => over.abort(signal.reason);
      signal.addEventListener("abort", abort);
      try {
        return await connection.during(async () => {
          const link = await unlessAborted(connection.link, over.signal);
          return work(sandboxOn(connection, link, marks, over.signal));
        });
      } finally {
        signal.removeEventListener("abort", abort);
        over.abort(new Error("The sandbox is no longer in use."));
      }
    },

    async close() {
      isClosed = true;
      await Promise.all([...open].map((connection) => connection.close()));
    },
  };
}
