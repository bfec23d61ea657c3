import { expect, inject, test } from "vitest";
import { type DockerDriverOptions, dockerDriver } from "../../src/drivers/docker/index.ts";
import { printed } from "../../src/testing/exec-probe.ts";
import { probeOf, reasonOf } from "../drivers/support/probe.ts";
import { serveRegistry } from "./registry.ts";

const { socketPath } = inject("engine");
const login = { username: "ada", password: "a-registry-password" };

const pulling = (image: string, registries?: DockerDriverOptions["registries"]) =>
  probeOf(dockerDriver({ socketPath, registries, defaults: { image, network: "none", pull: true } }));

test("a missing image is pulled only when the spec allows, and only once", async () => {
  const { image, requests } = await serveRegistry();
  const probe = pulling(image);
  expect(await reasonOf(probe.acquire(probe.request({ spec: { pull: false } })))).toBe("image_missing");
  expect(requests).toEqual([]);
  expect(await printed(probe, (await probe.acquire())(), "echo pulled")).toBe("pulled\n");
  expect(requests.splice(0)).not.toEqual([]);
  await probe.acquire();
  expect(requests).toEqual([]);
});

test("an image that the registry lacks is missing, and nothing is made", async () => {
  const probe = pulling(`${(await serveRegistry()).image}:mistyped`);
  expect([await reasonOf(probe.acquire()), await probe.list()]).toEqual(["image_missing", []]);
});

test("a pull that fails midway is not taken for done", async () => {
  const registry = Object.assign(await serveRegistry(), { isDamaged: true });
  const probe = pulling(registry.image);
  expect([await reasonOf(probe.acquire()), await probe.list()]).toEqual(["image_missing", []]);
  registry.isDamaged = false;
  await probe.acquire();
});

test("a registry that is down is waited for", async () => {
  const registry = await serveRegistry();
  registry.close();
  expect(await reasonOf(pulling(registry.image).acquire())).toBe("unavailable");
});

test("a login goes to its own registry, and to no other", async () => {
  const registry = await serveRegistry();
  const { image, host, requests } = registry;
  registry.login = `Basic ${btoa(`${login.username}:${login.password}`)}`;
  expect(await reasonOf(pulling(image, { "other.invalid": login }).acquire())).toBe("unauthorized");
  expect(requests).not.toContain(registry.login);
  const mistyped = { ...login, password: "a-mistyped-password" };
  expect(await reasonOf(pulling(image, { [host]: mistyped }).acquire(), mistyped.password)).toBe("unauthorized");
  await pulling(image, { [host]: login }).acquire();
});
