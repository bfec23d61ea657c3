// Root file systems made of this machine's own programs, so that no registry is needed.
import { execFile } from "node:child_process";
import { chmod, cp, mkdir, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";

const run = promisify(execFile);

export const images = {
  /** Busybox and git. */
  image: "localhost/moorline-test",
  /** Also Node, git's helpers for fetching and pushing, and the users `root` and `agent`. */
  nodeImage: "localhost/moorline-test-node",
} as const;

/** A program's path and those of its shared libraries. Mount them to use a program of this machine in a container. */
export async function withLibraries(program: string): Promise<string[]> {
  const { stdout } = await run("ldd", [program]);
  return [program, ...(stdout.match(/\/\S+/g) ?? [])];
}

/** Makes each image's archive in the directory, and returns their paths by the images' names. */
export async function buildImages(directory: string): Promise<Record<string, string>> {
  const root = join(directory, "image");
  async function add(...paths: string[]): Promise<void> {
    for (const path of paths) await cp(path, join(root, path), { dereference: true });
  }
  async function pack(name: string): Promise<string> {
    await run("tar", ["-cf", join(directory, name), "-C", root, "."]);
    return join(directory, name);
  }

  await add("/bin/busybox", ...(await withLibraries("/usr/bin/git")));
  for (const applet of (await run("/bin/busybox", ["--list"])).stdout.trim().split("\n")) {
    if (applet !== "busybox") await symlink("busybox", join(root, "bin", applet));
  }
  await mkdir(join(root, "tmp"));
  await chmod(join(root, "tmp"), 0o1777);
  const small = await pack("small.tar");

  await add(...(await withLibraries(process.execPath)));
  await symlink(process.execPath, join(root, "bin/node"));
  await symlink("/bin/env", join(root, "usr/bin/env"));
  for (const helper of ["upload-pack", "receive-pack"]) await symlink("git", join(root, `usr/bin/git-${helper}`));
  for (const path of ["etc", "root", "home/agent", "usr/share/git-core/templates"]) {
    await mkdir(join(root, path), { recursive: true });
  }
  await run("chown", ["1000:1000", join(root, "home/agent")]);
  await writeFile(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\nagent:x:1000:1000::/home/agent:/bin/sh\n");
  await writeFile(join(root, "etc/group"), "root:x:0:\nagent:x:1000:\n");
  return { [images.image]: small, [images.nodeImage]: await pack("node.tar") };
}
