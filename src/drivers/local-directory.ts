import { randomUUID } from "node:crypto";
import { readdirSync, statSync } from "node:fs";
import { mkdir, realpath, rename, rm, writeFile } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { exists, namesIn, statOf, textOf } from "../disk.ts";
import { orNull } from "../process/errors.ts";
import { type AcquireCall, DriverError, type ListedResource, labelKeys, type ResourceCall } from "./driver.ts";
import { resourceName } from "./resource.ts";

const namePattern = /^moorline-[a-z0-9-]*-[0-9a-f]{16}$/;

// The record is written before the directory and removed after it, so no crash leaves one that `list` misses.
export const recordOf = (path: string): string => `${path}.json`;
export const stopMarkOf = (path: string): string => `${path}.stopped`;

/** A resource as it is found now. */
export interface Found {
  /** Its path when it was made, as far as that is known. */
  readonly ref: string;
  readonly path: string;
  readonly isPresent: boolean;
}

/** Where the local driver keeps resources. It can be moved, so a ref counts only for the name at its end. */
export class LocalDirectory {
  readonly path: string;
  /** Which directory stood at the path when it was first seen in use. */
  #known: string | null;

  constructor(path: string) {
    this.path = resolve(path);
    this.#known = this.#identity();
  }

  /** Makes a call's resource, or finishes making it, and gives its ref. */
  async make(call: AcquireCall): Promise<string> {
    await mkdir(this.path, { recursive: true, mode: 0o700 });
    const root = await realpath(this.path);
    const { ref, path, isPresent } = await this.find({ ...call, ref: join(root, resourceName(call)) });
    if (isPresent) return ref;
    const draft = join(root, `.${randomUUID()}`);
    try {
      await writeFile(draft, JSON.stringify({ ref, labels: call.labels, createdAt: Date.now() }), { flush: true });
      await rename(draft, recordOf(path));
    } finally {
      await rm(draft, { force: true });
    }
    await rm(stopMarkOf(path), { force: true });
    await mkdir(path, { recursive: true, mode: 0o700 });
    this.#known ??= this.#identity();
    return ref;
  }

  /** Refuses a path that this driver did not make, and a resource of another tenant's. */
  async find({ ref, tenant }: Pick<ResourceCall, "ref" | "tenant">): Promise<Found> {
    const refuse = () =>
      new DriverError("invalid_spec", `The local driver did not make this path for this tenant in ${this.path}.`);
    if (!namePattern.test(basename(ref)) || resolve(ref) !== ref) throw refuse();
    const path = join(await this.#real(), basename(ref));
    const record = await readRecord(path);
    if ((record?.labels[labelKeys.tenant] ?? tenant) !== tenant) throw refuse();
    const isAnother = ref !== path && ref !== record?.ref && (await realpath(ref).catch(() => path)) !== path;
    // A concurrent destroy can remove both between the two looks.
    const isUnrecorded = (await exists(path)) && !(await exists(recordOf(path))) && (await exists(path));
    if (isAnother || isUnrecorded) throw refuse();
    const isPresent = (await statOf(path))?.isDirectory() ?? false;
    return { ref: record === null || record.ref === path ? ref : record.ref, path, isPresent };
  }

  async list(): Promise<ListedResource[]> {
    const root = await this.#real();
    const resources: ListedResource[] = [];
    for (const file of await namesIn(root)) {
      const name = basename(file, ".json");
      const resource = name !== file && namePattern.test(name) ? await readRecord(join(root, name)) : null;
      if (resource) resources.push(resource);
    }
    return resources;
  }

  /**
   * `away` means that what is not found here may be somewhere else: the directory is an empty mount point or a broken
   * link, or has been moved or unmounted under this process. One that was `missing` from the start has been deleted.
   */
  async standing(): Promise<"here" | "away" | "missing"> {
    const identity = this.#identity();
    this.#known ??= identity;
    if (this.#known !== null) return identity === this.#known ? "here" : "away";
    return (await exists(this.path)) ? "away" : "missing";
  }

  /** Null while it is missing or empty. */
  #identity(): string | null {
    return orNull(() => {
      const { dev, ino } = statSync(this.path, { bigint: true });
      return readdirSync(this.path).length > 0 ? `${dev}:${ino}` : null;
    });
  }

  #real(): Promise<string> {
    return realpath(this.path).catch(() => this.path);
  }
}

/** A damaged record hides only its own resource. The first release stored no ref, so the present path stands in. */
async function readRecord(path: string): Promise<ListedResource | null> {
  const text = await textOf(recordOf(path));
  const { ref = path, labels, createdAt } = orNull(() => JSON.parse(text ?? "") as Partial<ListedResource>) ?? {};
  return labels && createdAt ? { ref, labels, createdAt } : null;
}
