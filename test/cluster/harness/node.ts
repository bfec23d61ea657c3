import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { admin } from "./access.ts";
import { run, startDaemon, until, writeConfig } from "./daemons.ts";
import { buildImages } from "./images.ts";
import { adminKubeconfig, home, images, nodeAddress, nodeName, program, runtimeSocket } from "./layout.ts";

const runtimeConfig = `
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "${runtimeSocket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "${images.busybox}"
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "/usr/lib/cni"
conf_dir = "${home}/cni"
`;

/** Each pod has an address of its own, and a route to the node's loopback. */
const network = {
  cniVersion: "1.0.0",
  name: "pods",
  plugins: [{ type: "ptp", ipam: { type: "host-local", subnet: "10.201.0.0/16", routes: [{ dst: "0.0.0.0/0" }] } }],
};

const kubeletConfig = {
  apiVersion: "kubelet.config.k8s.io/v1beta1",
  kind: "KubeletConfiguration",
  containerRuntimeEndpoint: `unix://${runtimeSocket}`,
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: "AlwaysAllow" },
  // It must leave the machine as it is.
  protectKernelDefaults: true,
  cgroupDriver: "cgroupfs",
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  failCgroupV1: false,
  makeIPTablesUtilChains: false,
  oomScoreAdj: 0,
  evictionHard: {},
  imageGCHighThresholdPercent: 100,
  volumePluginDir: join(home, "plugins"),
  resolvConf: "",
  // It renews its lease four times in this period.
  nodeLeaseDurationSeconds: 8,
  nodeStatusUpdateFrequency: "2s",
  kubeAPIQPS: 500,
  kubeAPIBurst: 500,
  serializeImagePulls: false,
};

const ctr = async (...args: string[]): Promise<string> =>
  (await run("ctr", ["--address", runtimeSocket, "--namespace", "k8s.io", ...args])).stdout;

/** Starts containerd, and gives it the images. */
export async function startRuntime(): Promise<void> {
  mkdirSync(join(home, "cni"));
  writeConfig("cni/pods.conflist", network);
  startDaemon("containerd", { config: writeConfig("containerd.toml", runtimeConfig) });
  const archive = await buildImages();
  await until("containerd", () => ctr("version"));
  await ctr("images", "import", archive);
}

export async function startKubelet(): Promise<void> {
  startDaemon(program("kubelet"), {
    config: writeConfig("kubelet.json", kubeletConfig),
    kubeconfig: adminKubeconfig,
    "hostname-override": nodeName,
    "node-ip": nodeAddress,
  });
  await nodeIsReady();
}

export async function nodeIsReady(): Promise<void> {
  await until("the node", async () => {
    const { spec, status } = await admin().readNode({ name: nodeName });
    return !spec?.taints && status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True");
  });
}

/** A container's control groups are the one thing that would outlast the namespaces. */
export async function removeContainers(): Promise<void> {
  const tasks = (await ctr("tasks", "list", "--quiet")).split("\n").filter(Boolean);
  // The runtime deletes some of them itself as they die.
  await Promise.allSettled(tasks.map((task) => ctr("tasks", "delete", "--force", task)));
}
