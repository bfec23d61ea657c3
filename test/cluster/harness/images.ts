// Images made of this machine's own programs, so that no registry is needed.
import { createHash } from "node:crypto";
import { chmod, cp, mkdir, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { join } from "node:path";
import { withLibraries } from "../../containers/images.ts";
import { run } from "./daemons.ts";
import { home, images } from "./layout.ts";

const directory = join(home, "images");

async function addFiles(root: string, paths: readonly string[]): Promise<void> {
  for (const path of new Set(paths)) await cp(path, join(root, path), { dereference: true });
}

const layers = {
  async bare(root: string) {
    await cp("/bin/busybox", join(root, "bin/busybox"));
  },

  async shell(root: string) {
    for (const name of ["bin", "etc", "tmp", "usr/bin"]) await mkdir(join(root, name), { recursive: true });
    await chmod(join(root, "tmp"), 0o1777);
    for (const applet of (await run("/bin/busybox", ["--list"])).stdout.trim().split("\n")) {
      if (applet !== "busybox") await symlink("busybox", join(root, "bin", applet));
    }
    await symlink("/bin/env", join(root, "usr/bin/env"));
    await writeFile(join(root, "etc/passwd"), "root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n");
  },

  async tools(root: string) {
    const programs = [process.execPath, "/usr/bin/git", "/usr/lib/git-core/git-remote-http"];
    await addFiles(root, (await Promise.all(programs.map(withLibraries))).flat());
    // A supervisor that runs from source bundles the runner, with a native module that the checkout brings.
    const bundler = createRequire(import.meta.url).resolve(`@rolldown/binding-linux-${process.arch}-gnu`);
    await addFiles(root, (await withLibraries(bundler)).slice(1));
    for (const path of ["/usr/lib/git-core", "/usr/share/git-core"]) {
      await cp(path, join(root, path), { recursive: true, verbatimSymlinks: true });
    }
    await mkdir(join(root, "bin"), { recursive: true });
    await symlink(process.execPath, join(root, "bin/node"));
  },
};

type Layer = keyof typeof layers;

const contents: Record<string, readonly Layer[]> = {
  [images.withoutShell]: ["bare"],
  [images.busybox]: ["bare", "shell"],
  [images.sandbox]: ["bare", "shell", "tools"],
};

async function buildLayer(name: Layer): Promise<[Layer, string]> {
  const root = join(directory, name);
  await layers[name](root);
  await run("tar", ["-cf", `${root}.tar`, "-C", root, "."]);
  await rm(root, { recursive: true });
  const hash = createHash("sha256").update(await readFile(`${root}.tar`));
  return [name, `sha256:${hash.digest("hex")}`];
}

/** Gives an archive of every image, in the format of `docker save`. */
export async function buildImages(): Promise<string> {
  const digests = new Map(await Promise.all((["bare", "shell", "tools"] as const).map(buildLayer)));
  const manifest = [];
  for (const [tag, names] of Object.entries(contents)) {
    const Config = `${names.join("-")}.json`;
    const config = {
      os: "linux",
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      // The command is for the container that holds a pod's namespaces.
      config: { Env: ["PATH=/usr/bin:/bin"], Cmd: ["/bin/busybox", "sleep", "86400"] },
      rootfs: { type: "layers", diff_ids: names.map((name) => digests.get(name)) },
    };
    await writeFile(join(directory, Config), JSON.stringify(config));
    manifest.push({ Config, RepoTags: [tag], Layers: names.map((name) => `${name}.tar`) });
  }
  await writeFile(join(directory, "manifest.json"), JSON.stringify(manifest));
  await run("tar", ["-cf", `${directory}.tar`, "--remove-files", "-C", directory, "."]);
  return `${directory}.tar`;
}
