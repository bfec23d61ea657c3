// Ways into the test cluster. None of them reads a kubeconfig but the harness's own.
import { randomUUID } from "node:crypto";
import { CoreV1Api, KubeConfig } from "@kubernetes/client-node";
import { run, writeConfig } from "./daemons.ts";
import { adminKubeconfig, apiPort, caFile, home, nodeAddress, program } from "./layout.ts";

interface Login {
  readonly token: string;
  readonly namespace?: string;
  /** Another port of the node's address, such as a relay's. */
  readonly port?: number;
}

export function writeKubeconfig(
  { token, namespace, port = apiPort }: Login,
  name = `${randomUUID()}.kubeconfig`,
): string {
  return writeConfig(name, {
    apiVersion: "v1",
    kind: "Config",
    clusters: [
      { name: "test", cluster: { server: `https://${nodeAddress}:${port}`, "certificate-authority": caFile } },
    ],
    users: [{ name: "test", user: { token } }],
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
    "current-context": "test",
  });
}

export function clientOf(kubeconfig: string): KubeConfig {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  return config;
}

/** The core API, as the cluster's administrator. */
export const admin = (): CoreV1Api => clientOf(adminKubeconfig).makeApiClient(CoreV1Api);

/** Runs kubectl as the administrator. A warning from the server is a failure. */
export async function kubectl(args: readonly string[], input = ""): Promise<string> {
  const own = [`--kubeconfig=${adminKubeconfig}`, `--cache-dir=${home}/kubectl`, "--warnings-as-errors"];
  const running = run(program("kubectl"), [...own, ...args]);
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

export const apply = (...items: readonly object[]): Promise<string> =>
  kubectl(["apply", "--server-side", "--filename=-"], JSON.stringify({ apiVersion: "v1", kind: "List", items }));
