import { defineConfig } from "moorline";
import { kubernetesDriver } from "moorline/drivers/kubernetes";
import { defaults, podTemplate } from "./sandbox.ts";

export default defineConfig({
  bind: "0.0.0.0",
  // The Service's names. Add the name of your Ingress, if you make one.
  allowedHosts: ["moorline", "moorline.moorline", "moorline.moorline.svc", "moorline.moorline.svc.cluster.local"],
  drivers: [kubernetesDriver({ namespace: "moorline-sandboxes", defaults, podTemplate })],
});
