import { mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import * as Schema from "effect/Schema";
import { expect } from "vitest";
import type { Saved } from "../../src/machines/workspace/saved.ts";
import { diffExport, fetchExport, judgeExport, verifyExport } from "../../src/providers/git/export/index.ts";
import { gitProvider } from "../../src/providers/git/index.ts";
import type { PrepareRequest, RemoveRequest } from "../../src/providers/provider.ts";
import type { Caller } from "../../src/sandbox/calls.ts";
import type { CheckoutCalls, Checkouts } from "../../src/sandbox/checkouts/checkouts.ts";
import { checkoutHandlers } from "../../src/sandbox/checkouts/handlers.ts";
import { remoteCheckouts } from "../../src/sandbox/checkouts/remote.ts";
import { request, sourceOf } from "../providers/requests.ts";
import { makeProject, type Project, sh } from "../support/git.ts";

export const { signal: never } = new AbortController();

export async function* streamOf(bytes: Uint8Array): AsyncGenerator<Uint8Array> {
  for (let at = 0; at < bytes.length; at += 1000) yield bytes.subarray(at, at + 1000);
}

/** The checkouts of a sandbox that is only a directory. Calls go straight to the porter's handlers. */
export function checkoutsAt(home: string): Checkouts {
  const call: Caller<CheckoutCalls> = async (method, params, { result, input, output }) => {
    const pieces: Uint8Array[] = [];
    const write = async (piece: Uint8Array) => void pieces.push(piece);
    const context = { home, signal: never, input: input ?? streamOf(new Uint8Array()), write };
    const answer: unknown = await checkoutHandlers[method](structuredClone(params) as never, context);
    await output?.consume(new Blob([Buffer.concat(pieces)]).stream());
    return Schema.decodeUnknownSync(result)(answer);
  };
  return remoteCheckouts(call);
}

/** An export, as the store and the workspace have it. */
export interface Stored {
  readonly saved: Saved;
  readonly bytes: Buffer;
}

type Changes = Partial<PrepareRequest & RemoveRequest>;

const vocabulary = `
  save() { mkdir -p "$(dirname "$1")"; echo "$2" >> "$1"; git add -f -- "$1"; git commit -qm "Write $2"; }
  push() { git push -q origin HEAD; }
  own=$(git rev-parse --absolute-git-dir); common=$(git rev-parse --path-format=absolute --git-common-dir)
`;

/** One workspace of a project, on the branch `work`, with as many sandboxes as are asked for. */
export function rigOf(project: Project = makeProject(), settings: Changes = {}) {
  const { root, origin } = project;
  const asked = (changes: Changes = {}) =>
    request({ source: sourceOf(origin), branch: "work", deadline: Date.now() + 600_000, ...settings, ...changes });
  const opening = ({ saved, bytes }: Stored, changes: Changes = {}) =>
    ({
      directory: join(root, "node"),
      request: asked(changes),
      saved,
      read: () => streamOf(bytes),
      signal: never,
    }) as const;
  const verify = (bytes: Buffer, baseCommit: string) =>
    verifyExport({
      directory: join(root, "node"),
      request: asked(),
      blob: "blob",
      baseCommit,
      read: () => streamOf(bytes),
      signal: never,
    });

  async function open(from: Stored | null = null, { home = mkdtempSync(join(root, "sandbox-")), keep = false } = {}) {
    mkdirSync(home, { recursive: true });
    const checkouts = checkoutsAt(home);
    const read = () => streamOf(from?.bytes ?? new Uint8Array());
    const checkout = await checkouts.checkOut({ request: asked(), saved: from?.saved ?? null, read, keep });
    const { path, baseCommit, binding } = checkout;
    async function attempt(limit: { bytesMax?: number } = {}) {
      let bytes: Buffer = Buffer.alloc(0);
      const write = async (stream: ReadableStream) => (bytes = await buffer(stream));
      return { saving: await checkouts.save({ request: asked(), baseCommit, write, ...limit }), bytes };
    }
    return {
      ...checkout,
      home,
      attempt,
      run: (script: string) => sh(path, `root="${root}"\n${vocabulary}${script}`),
      async save(): Promise<Stored> {
        const { saving, bytes } = await attempt();
        expect(saving).toEqual({ outcome: "written" });
        return { bytes, saved: await verify(bytes, baseCommit) };
      },
      /** What the git provider itself makes of the checkout. */
      inspect: (changes: Changes = {}) =>
        gitProvider({ directory: join(path, "../..") }).inspect(
          asked({ binding, source: sourceOf(`file://${origin}`), ...changes }),
          never,
        ),
    };
  }

  return {
    ...project,
    open,
    verify,
    judge: (stored: Stored, changes?: Changes) => judgeExport(opening(stored, changes)),
    diff: (stored: Stored) => diffExport(opening(stored)),
    fetch: ({ saved, bytes }: Stored, directory = join(root, "laptop"), repository = origin) =>
      fetchExport({ saved, read: () => streamOf(bytes), repository, directory, signal: never }),
  };
}

export type Rig = ReturnType<typeof rigOf>;
export type Box = Awaited<ReturnType<Rig["open"]>>;
