// One supervisor process. Its driver, provider and hooks are in the process that started it.
import { flushCompileCache } from "node:module";
import { connect } from "node:net";
import type * as Build from "../src/index.ts";
import type { Driver, Provider } from "../src/index.ts";
import type { HostingApi } from "./deployment.ts";
import { type Part, type Remote, rpcOver } from "./link.ts";
import type { NodeSetup } from "./node.ts";

const setup = JSON.parse(process.argv[2]!) as NodeSetup;
const { options, port, skewMs = 0, contract, hooks, build = "../src/index.ts", sandboxes } = setup;
const { createMoorline } = (await import(build)) as typeof Build;
const loaded =
  sandboxes && (await Promise.all([import("../test/support/remote-driver.ts"), import("./deployment.ts")]));

// It would be written at exit, which a killed process never reaches.
flushCompileCache();

const trueNow = Date.now;
Date.now = () => trueNow() + skewMs;

const socket = connect(port, "127.0.0.1").on("close", () => process.exit(1));
const remote = rpcOver<Remote>(socket, {});

function stubs(part: Part, methods: readonly string[]): object {
  const stub = (method: string) => async (input: { deadline?: number }, call?: { tenant?: string }) => {
    // A deadline is on this machine's clock, so it is put right on its way out.
    const deadline = input.deadline === undefined ? undefined : input.deadline - skewMs;
    const whose = part === "hooks" && { tenant: call?.tenant };
    const reply = await remote.call(part, method, { ...whose, ...input, deadline, signal: undefined });
    if ("error" in reply) throw Object.assign(new Error("the far side failed"), reply.error);
    return reply.value;
  };
  return Object.fromEntries(methods.map((method) => [method, stub(method)]));
}

const driver = { name: "fake", ...stubs("driver", ["acquire", "inspect", "stop", "resume", "destroy", "list"]) };
const provider = { name: "fake", contract, ...stubs("provider", ["prepare", "inspect", "finalize", "remove"]) };
const moorline = await createMoorline({
  ...options,
  drivers: [driver as Driver, ...(loaded ? [loaded[0].remoteDriver({ directory: sandboxes })] : [])],
  ...(loaded && { kinds: [loaded[1].deploymentKind(stubs("hosting", ["deploy", "tearDown"]) as HostingApi)] }),
  providers: contract ? [provider as Provider] : [],
  hooks: hooks && stubs("hooks", hooks),
});
process.on("SIGTERM", () => {
  void moorline.close().then(() => process.exit(0));
  console.log("closing");
});
process.send?.("ready");
