import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { commit, makeProject, sh, write } from "../../support/git.ts";
import { sourceOf } from "../requests.ts";
import { failure, workspaceOf } from "./workspace.ts";

afterEach(() => vi.unstubAllEnvs());

test("a mistyped path or file URL is not found", async () => {
  const project = makeProject();
  for (const repository of [join(project.root, "mistyped"), `file://${project.root}/mistyped`]) {
    await expect(workspaceOf(project, { source: sourceOf(repository) })).rejects.toMatchObject(failure("not_found"));
  }
  expect(sh(project.root, "find data -type f")).toBe("");
});

test.for([
  [404, "no", "not_found"],
  [401, "no", "credential_unavailable"],
  [401, "a", "login_refused"],
  [403, "a", "login_refused"],
  [429, "no", "remote_incomplete"],
  [503, "no", "remote_incomplete"],
] as const)("HTTP status %i with %s credential is %s", async ([status, credential, reason]) => {
  const project = makeProject();
  const server = createServer((_, response) => response.writeHead(status, { "www-authenticate": "Basic" }).end());
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const helper = '[credential]\nhelper = "!echo username=me; echo password=made-up; :"\n';
  write(project.root, { config: credential === "a" ? helper : "" });
  vi.stubEnv("GIT_CONFIG_GLOBAL", join(project.root, "config"));
  vi.stubEnv("no_proxy", "127.0.0.1");
  const source = sourceOf(`http://127.0.0.1:${(server.address() as AddressInfo).port}/app.git`);
  await expect(workspaceOf(project, { source })).rejects.toMatchObject(failure(reason));
});

test.for([
  ["git@forge.invalid: Permission denied (publickey).", "login_refused"],
  ["ERROR: Repository not found.", "not_found"],
  ["ssh: Could not resolve hostname forge.invalid: Name or service not known", "not_found"],
  ["ssh: Could not resolve hostname forge.invalid: Temporary failure in name resolution", "remote_incomplete"],
  ["ssh: connect to host forge.invalid port 22: Connection refused", "remote_incomplete"],
  ["remote: fatal: write error: No space left on device", "remote_incomplete"],
] as const)("an ssh that says %j gives %s", async ([said, reason]) => {
  vi.stubEnv("GIT_SSH_COMMAND", `echo '${said}' >&2; exit 255; :`);
  const source = sourceOf("git@forge.invalid:app.git");
  await expect(workspaceOf(makeProject(), { source })).rejects.toMatchObject(failure(reason));
});

/** Runs `script` with mounts of its own. `ask OPERATION REPOSITORY` prints what the provider under `data` answers. */
function withMounts(root: string, script: string): string[] {
  const program = `"${process.execPath}" "${join(import.meta.dirname, "../workers/ask.ts")}"`;
  write(root, { script: `ask() { timeout 150 ${program} "${root}/data" "$@"; }\n${script}` });
  return sh(root, "unshare --mount sh -e script").split("\n");
}

test("a full disk is named, a retry works once there is room, and a discard makes room", () => {
  const { root, repository } = makeProject();
  sh(repository, "head -c 2000000 /dev/urandom > large");
  commit(repository, {});
  const answers = withMounts(
    root,
    `mkdir data; mount -t tmpfs -o size=1m tmpfs data
     ask prepare "${repository}"; ls data/staging; ask prepare "file://${repository}"
     mount -o remount,size=8m data; ask prepare "${repository}"
     cat /dev/zero > data/filler 2>/dev/null || ask discard "${repository}"; ls data/checkouts`,
  );
  expect(answers).toEqual(["disk_full", "disk_full", "done", "done"]);
});

test("a read-only repository or directory is named, and does not prevent a discard", () => {
  const { root, repository } = makeProject();
  const answers = withMounts(
    root,
    `freeze() { mount --bind "$1" "$1"; mount -o remount,bind,ro "$1"; }
     freeze repository/.git/refs; ask prepare "${repository}"; umount repository/.git/refs
     freeze data; ask prepare "${repository}"; umount data
     ask prepare "${repository}"; freeze repository; ask discard "${repository}"; ls data/checkouts`,
  );
  expect(answers).toEqual(["read_only", "read_only", "done", "done"]);
});
