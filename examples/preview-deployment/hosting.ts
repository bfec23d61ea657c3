// A made-up hosting service on this machine's loopback, and its client.
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

async function request(method: string, path: string, key: string, signal: AbortSignal): Promise<string> {
  const { HOSTING_URL } = process.env;
  const response = await fetch(`${HOSTING_URL}/${path}`, { method, headers: { "idempotency-key": key }, signal });
  if (!response.ok) throw new Error(`the hosting service answered ${response.status}`);
  return response.text();
}

export const hosting = {
  /** Adds a deployment to a site, and gives its URL. A key that has been used gives the same deployment again. */
  deploy: (site: string, branch: string, key: string, signal: AbortSignal) =>
    request("POST", `${encodeURIComponent(site)}/${encodeURIComponent(branch)}`, key, signal),
  /** Removes a site with all its deployments, if there is one. */
  remove: (site: string, signal: AbortSignal) => request("DELETE", encodeURIComponent(site), "", signal),
};

/** Starts the service, and points this process and its children at it. */
export async function startHosting() {
  const service = {
    /** For each site, its deployments' URLs by key. */
    sites: new Map<string, Map<string, string>>(),
    /** How many deployments it has been asked for, and how many it has made. */
    asked: 0,
    made: 0,
    /** Awaited when a deployment has been made, before it is answered. */
    beforeReply: async () => {},
    close: () => server.close().closeAllConnections(),
  };
  const server = createServer((request, response) => {
    const [, site = "", branch] = request.url?.split("/") ?? [];
    if (request.method === "DELETE") return void response.end(String(service.sites.delete(site)));
    const key = String(request.headers["idempotency-key"]);
    const deployments = service.sites.get(site) ?? new Map<string, string>();
    service.asked++;
    if (!deployments.has(key)) deployments.set(key, `https://${branch}-${++service.made}.preview.example`);
    service.sites.set(site, deployments);
    void service.beforeReply().then(() => response.end(deployments.get(key)));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  Object.assign(process.env, { HOSTING_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}` });
  return service;
}
