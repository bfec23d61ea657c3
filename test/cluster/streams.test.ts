import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, type TestContext, test } from "vitest";
import { execute, expectEcho, finish, printed, sh } from "../../src/testing/exec-probe.ts";
import { reasonOf } from "../drivers/support/probe.ts";
import { signalDaemon, until } from "./harness/daemons.ts";
import { probeWith } from "./harness/driver.ts";
import { probes, supervisorKubeconfig } from "./harness/example.ts";
import { apiPort, nodeAddress } from "./harness/layout.ts";
import { nodeIsReady } from "./harness/node.ts";
import { relayTo } from "./harness/servers.ts";

const hello = Buffer.from("hello");
const silenceMs = 4000;

/** A sandbox, and a process in it that echoes, both reached through a relay. */
async function echoing(context: TestContext) {
  const relay = await relayTo(context, { host: nodeAddress, port: apiPort });
  const probe = await probeWith(context, { kubeconfig: await supervisorKubeconfig(probes, relay.port), silenceMs });
  const call = await probe.acquire();
  const execution = await probe.exec(call(), ["cat"]);
  await expectEcho(probe, execution, hello);
  return { relay, probe, call, execution };
}

describe.concurrent("an exec", () => {
  test("whose connection is cut has not exited, and its output has not ended", async (context) => {
    const { relay, execution } = await echoing(context);
    relay.cut();
    expect(await reasonOf(execution.exited)).toBe("outcome_unknown");
    expect(await reasonOf(execution.stdout.getReader().read())).toBe("outcome_unknown");
    expect(await reasonOf(execution.stdin.getWriter().write(hello))).toBe("outcome_unknown");
  });

  test("whose connection falls silent is lost, even with much input on its way", async (context) => {
    const { relay, probe, call, execution } = await echoing(context);
    const hasty = await probeWith(context, {
      kubeconfig: await supervisorKubeconfig(probes, relay.port),
      silenceMs: 500,
    });
    const writing = await hasty.exec(call(), ["cat"]);
    relay.silence();
    writing.stdin
      .getWriter()
      .write(new Uint8Array(2 ** 20))
      .catch(() => {});
    for (const { exited } of [execution, writing])
      expect(await reasonOf(probe.inTime("noticing", exited))).toBe("outcome_unknown");
    relay.cut();
  });

  test("is not lost for being quiet, for unread input, or for output that is read after its end", async (context) => {
    const { probe, call, execution: quiet } = await echoing(context);
    const flood = new Uint8Array(24 * 2 ** 20);
    const deaf = finish(await probe.exec(call(), sh("until [ -e go ]; do sleep 0.2; done; wc -c")), flood);
    const unread = await probe.exec(call(), sh("head -c 1000000 /dev/zero"));
    // Only time can show that nothing gives up.
    await sleep(2 * silenceMs);
    await printed(probe, call(), ": >go");
    await expectEcho(probe, quiet, hello);
    expect([Number((await deaf).stdout), (await buffer(unread.stdout)).length, await unread.exited]).toEqual([
      flood.length,
      1_000_000,
      0,
    ]);
  });

  test("goes on when one of its outputs is cancelled", async (context) => {
    const { probe, call } = await echoing(context);
    const { stderr, exited } = await probe.exec(call(), sh("head -c 8000000 /dev/zero >&2"));
    await stderr.cancel();
    expect(await exited).toBe(0);
  });

  test("reports a signal, a missing program and the code that stands for 0 as failures", async (context) => {
    const { probe, call } = await echoing(context);
    expect(await execute(probe, call(), sh("kill -KILL $$"))).toMatchObject({ code: 137, stderr: Buffer.of() });
    expect(await execute(probe, call(), ["missing"])).toMatchObject({ code: 127 });
    expect(await execute(probe, call(), sh("exit 249"))).toMatchObject({ code: 250 });
  });
});

describe("behind the API server,", { concurrent: false }, () => {
  test("a kubelet that is killed is a lost connection, although Kubernetes reports success", async (context) => {
    const { probe, call, execution } = await echoing(context);
    signalDaemon("kubelet", "SIGKILL");
    expect(await reasonOf(execution.exited)).toBe("outcome_unknown");
    await until("the kubelet", async () => (await printed(probe, call(), "echo back")) === "back\n");
  });

  test("a node that falls silent is unknown, never stopped, and its streams are lost", async (context) => {
    const { probe, call, execution } = await echoing(context);
    await printed(probe, call(), ": >/tmp/same-pod");
    signalDaemon("kubelet", "SIGSTOP");
    try {
      expect(await reasonOf(execution.exited)).toBe("outcome_unknown");
      expect(await probe.driver.inspect(call())).toBe("in_transition");
      await reasonOf(probe.exec(call(), ["true"]));
      expect(await reasonOf(probe.driver.resume(call({ deadline: Date.now() + 1000 })))).toBe("timeout");
    } finally {
      signalDaemon("kubelet", "SIGCONT");
    }
    await nodeIsReady();
    expect(await probe.driver.resume(call())).toBe("running");
    expect(await printed(probe, call(), "ls /tmp")).toBe("same-pod\n");
  });

  test("a stop is not answered until the node has ended the processes", async (context) => {
    const { probe, call } = await echoing(context);
    signalDaemon("kubelet", "SIGSTOP");
    try {
      expect(await reasonOf(probe.driver.stop(call({ deadline: Date.now() + 1500 })))).toBe("timeout");
      expect(await probe.driver.inspect(call())).toBe("in_transition");
    } finally {
      signalDaemon("kubelet", "SIGCONT");
    }
    expect(await probe.driver.stop(call())).toBe("stopped");
  });
});
