// Where everything is. The namespaces are private, so paths and ports can be fixed.
import { join } from "node:path";

/** On a tmpfs that goes with the namespaces. */
export const home = "/run/cluster";
/** Each program's output, which is kept for after a failure. */
export const logs = join(import.meta.dirname, "../../../node_modules/.cache/cluster");

export const nodeName = "node";
/** On the loopback. Pods reach a server of a test's own at this address. */
export const nodeAddress = "10.200.0.1";
/** What pods are told is the API server's address. It is on the loopback too, since there is no kube-proxy. */
export const serviceAddress = "10.96.0.1";
export const apiPort = 443;

export const caFile = join(home, "certificates/apiserver.crt");
export const adminKubeconfig = join(home, "admin.kubeconfig");
export const runtimeSocket = join(home, "containerd.sock");
/** Each volume is a tmpfs in here, with its name and of its size. */
export const volumes = "/var/lib/volumes";

export const images = {
  /** Busybox, Node and git. */
  sandbox: "moorline.test/sandbox:1",
  busybox: "moorline.test/busybox:1",
  withoutShell: "moorline.test/without-shell:1",
} as const;

export const program = (name: string): string => join(process.env.MOORLINE_KUBERNETES_BIN ?? "", name);
