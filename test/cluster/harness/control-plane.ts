import { generateKeyPairSync, randomUUID } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { admin, writeKubeconfig } from "./access.ts";
import { startDaemon, until, writeConfig } from "./daemons.ts";
import { adminKubeconfig, apiPort, caFile, home, nodeAddress, program, serviceAddress } from "./layout.ts";

/** Starts etcd, the API server, the scheduler and the controller manager, with RBAC and the usual admission. */
export async function startControlPlane(): Promise<void> {
  const token = randomUUID();
  writeKubeconfig({ token }, basename(adminKubeconfig));
  const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
  const signingKey = writeConfig("accounts.key", String(privateKey.export({ type: "sec1", format: "pem" })));

  startDaemon(program("etcd"), { "data-dir": join(home, "etcd"), "log-level": "warn", "election-timeout": 500 });
  startDaemon(program("kube-apiserver"), {
    "etcd-servers": "http://127.0.0.1:2379",
    "advertise-address": nodeAddress,
    "secure-port": apiPort,
    "cert-dir": dirname(caFile),
    "service-cluster-ip-range": `${serviceAddress.replace(/1$/, "0")}/24`,
    "token-auth-file": writeConfig("tokens.csv", `${token},admin,admin,system:masters\n`),
    "authorization-mode": "RBAC",
    "service-account-issuer": "https://kubernetes.default.svc",
    "service-account-key-file": signingKey,
    "service-account-signing-key-file": signingKey,
    "kubelet-preferred-address-types": "InternalIP",
  });
  await until("the API server", () => admin().readNamespace({ name: "default" }));

  const common = { kubeconfig: adminKubeconfig, "leader-elect": false, "secure-port": 0 };
  const unthrottled = { "kube-api-qps": 500, "kube-api-burst": 500 };
  startDaemon(program("kube-scheduler"), { ...common, ...unthrottled });
  startDaemon(program("kube-controller-manager"), {
    ...common,
    ...unthrottled,
    "root-ca-file": caFile,
    "service-account-private-key-file": signingKey,
    "flex-volume-plugin-dir": join(home, "plugins"),
    "pvclaimbinder-sync-period": "2s",
    // The default is 50 s, which a test of a silent node would have to wait out.
    "node-monitor-grace-period": "12s",
    "node-monitor-period": "1s",
  });
}
