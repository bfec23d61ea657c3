import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Random } from "../chaos/random.ts";
import { isWithin } from "../src/disk.ts";
import type { Ledger } from "./ledger.ts";
import type { Machine } from "./machine.ts";
import { sh, succeeds } from "./shell.ts";

const targets = ["data directory", "sandbox", "checkout", "repository"] as const;
export type Target = (typeof targets)[number];

interface Scene {
  readonly machine: Machine;
  readonly ledger: Ledger;
  readonly random: Random;
  readonly target: Target;
  readonly task: string;
  readonly path: string;
  /** Says what happens, for the story. */
  readonly tell: (line: string) => void;
}

/** Does the harm, and gives what a person would then have to do. */
type Act = (scene: Scene) => Promise<() => Promise<unknown>>;

const nothing = async (): Promise<void> => {};

/** Takes the supervisor's directory away, with or without stopping it first. Either way a person must start it again. */
async function upsetSupervisor({ machine, random, tell }: Scene, harm: () => Promise<unknown>, mend = nothing) {
  const signal = random.pick(["SIGTERM", "SIGKILL", null] as const);
  tell(signal === null ? "serve is left running" : `serve gets ${signal} first`);
  if (signal !== null) await machine.stop(signal);
  await harm();
  return async () => {
    await machine.stop("SIGTERM");
    await mend();
    await machine.serve();
  };
}

const acts = {
  async move(scene) {
    const { machine, ledger, random, target, path, tell } = scene;
    const to = `${path}-${random.between(100, 999)}`;
    const move = () => sh("mv -T $1 $2", path, to);
    if (isWithin(machine.dataDir, path)) {
      return upsetSupervisor(scene, move, async () => {
        machine.dataDir = machine.dataDir.replace(path, to);
        if (target === "repository") machine.repository = to;
      });
    }
    if (!(await succeeds(move()))) return nothing;
    if (target !== "repository") ledger.displace(({ task }) => task === scene.task);
    if (target !== "repository" && random.chance(0.5)) return nothing;
    return async () => {
      // Something else may have been made in its place since.
      tell((await succeeds(sh("test ! -e $2; mv -T $1 $2", to, path))) ? "it is put back" : "its place is taken");
    };
  },

  async delete(scene) {
    const { machine, ledger, target, path } = scene;
    const remove = async () => {
      ledger.forgive((place) => isWithin(place, path));
      // A process may be making files in it just now.
      await sh("rm -rf $1 || rm -rf $1 || rm -rf $1", path);
    };
    const cloneAgain = async () => {
      if (target !== "repository") return;
      await sh(
        `git clone -q --template= $2 $1.new; mkdir -p $1; cp -aT $1.new $1; rm -rf $1.new`,
        path,
        machine.origin,
      );
    };
    if (isWithin(machine.dataDir, path)) return upsetSupervisor(scene, remove, cloneAgain);
    await remove();
    return cloneAgain;
  },

  async fill({ machine, path }) {
    const disk = await sh("stat --format=%m $1 2>/dev/null || echo $2/one", path, machine.disks);
    const filler = join(disk, "filler");
    await sh("cat /dev/zero > $1 2>/dev/null || true", filler);
    return () => sh("rm $1", filler);
  },

  async "write-protect"({ target, path, tell }) {
    const isWholeDisk = target === "data directory" || target === "repository";
    const disk = isWholeDisk ? await sh("stat --format=%m $1", existsSync(path) ? path : dirname(path)) : null;
    // Linux refuses this while a file is open for writing. A mount on top then protects all but the open files.
    if (disk !== null && (await succeeds(sh("mount -o remount,ro $1", disk)))) {
      tell("its whole disk is read-only");
      return () => sh("mount -o remount,rw $1", disk);
    }
    if (!(await succeeds(sh("mount --bind -o ro $1 $1", path)))) return nothing;
    return () => sh("umount --lazy $1", path);
  },
} satisfies Record<string, Act>;

export interface Accident {
  readonly name: string;
  readonly target: Target;
  /** Whether it takes something away, so that mending its cause may not be enough. */
  readonly isLasting: boolean;
  readonly act: Act;
}

export const accidents: readonly Accident[] = [
  ...Object.entries(acts).flatMap(([verb, act]) =>
    targets.map((target) => ({
      name: `${verb} the ${target}`,
      target,
      isLasting: verb === "move" || verb === "delete",
      act,
    })),
  ),
  {
    name: "replace the container",
    target: "data directory",
    isLasting: false,
    async act({ machine }) {
      await machine.dropContainer();
      await machine.serve();
      return nothing;
    },
  },
];
