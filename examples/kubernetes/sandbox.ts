import type { KubernetesSpec, KubernetesTemplate } from "moorline/drivers/kubernetes";

/** The image needs a shell, Node 20 or newer, git and your agent. A run may ask for other values. */
export const defaults: KubernetesSpec = { image: "node:24", memoryBytes: 2 * 2 ** 30, storageBytes: 10 * 2 ** 30 };

/** What the `restricted` Pod Security level asks for. `fsGroup` lets that user write to the volume. */
export const podTemplate: KubernetesTemplate = {
  spec: {
    securityContext: {
      runAsNonRoot: true,
      runAsUser: 1000,
      runAsGroup: 1000,
      fsGroup: 1000,
      // Otherwise each resume makes every file writable by the group, and ssh then refuses its keys.
      fsGroupChangePolicy: "OnRootMismatch",
      seccompProfile: { type: "RuntimeDefault" },
    },
    containers: [
      { name: "sandbox", securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } } },
    ],
  },
};
