import { homedir } from "node:os";
import { join } from "node:path";
import type { KubeConfig } from "@kubernetes/client-node";
import { DriverError } from "../driver.ts";
import type { KubernetesDriverOptions } from "./options.ts";

/** Finds the cluster. The client's own search would end at localhost:8080, and prefers a home directory to a pod. */
export function loadKubeconfig(config: KubeConfig, { kubeconfig, context }: KubernetesDriverOptions): KubeConfig {
  try {
    if (kubeconfig !== undefined) config.loadFromFile(kubeconfig);
    else if (process.env.KUBECONFIG) config.loadFromDefault(undefined, true);
    else if (process.env.KUBERNETES_SERVICE_HOST) config.loadFromCluster();
    else config.loadFromFile(join(homedir(), ".kube", "config"));
  } catch {
    // A parser's error quotes the file, keys and all.
    throw new DriverError("not_found", "No kubeconfig can be read; name one in kubeconfig or KUBECONFIG.");
  }
  if (context !== undefined) config.setCurrentContext(context);
  if (!config.getCurrentCluster()) throw new DriverError("not_found", "The kubeconfig has no such context.");
  return config;
}
