import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Streams } from "../../kinds/core/streams.ts";
import { storeLimits } from "../../limits.ts";
import { Saved } from "../../machines/workspace/saved.ts";
import type { ProviderRequest } from "../../providers/provider.ts";

type Of = Pick<ProviderRequest, "tenant" | "workspace">;

/**
 * A workspace's exports in the store. Each is a stream, and counts once a second stream vouches that it was read back.
 * Their names rise with the claims that wrote them, so one that a stalled node finishes late never becomes the latest.
 */
export interface Shelf {
  latest(of: Of): Promise<Saved | null>;
  read(of: Of, blob: string): AsyncIterable<Uint8Array>;
  /** Writes a new export under a claim, and gives its name. What earlier attempts left goes first. */
  write(of: Of, epoch: number, bytes: AsyncIterable<Uint8Array>): Promise<string>;
  /** Makes it the latest, and deletes those before it. */
  vouch(of: Of, saved: Saved): Promise<void>;
  clear(of: Of): Promise<void>;
}

const SavedJson = Schema.fromJsonString(Saved);
const ownerOf = ({ tenant, workspace: id }: Of) => ({ tenant, kind: "workspace", id });
const voucherOf = (blob: string) => `${blob}.saved`;
const sortable = (number: number) => String(number).padStart(16, "0");
const { chunkBytesMax } = storeLimits;

export function makeShelf(streams: Streams): Shelf {
  const run = Effect.runPromise;

  async function latest(of: Of): Promise<Saved | null> {
    const name = (await run(streams.names(ownerOf(of)))).findLast((each) => each.endsWith(voucherOf("")));
    if (name === undefined) return null;
    const json = String(await run(streams.read(ownerOf(of), name, 0, chunkBytesMax)));
    // A newer one has just taken its place.
    return json === "" ? latest(of) : Schema.decodeSync(SavedJson)(json);
  }

  const keepOnly = (of: Of, kept: Saved | null, upTo: string) =>
    run(streams.drop(ownerOf(of), { upTo, except: kept ? [kept.blob, voucherOf(kept.blob)] : [] }));

  async function add(of: Of, name: string, start: number, bytes: Uint8Array): Promise<void> {
    if (!(await run(streams.append(ownerOf(of), [{ name, start, bytes }]))))
      throw new Error(`${name} was written twice`);
  }

  return {
    latest,
    async *read(of, blob) {
      for (let offset = 0; ; offset += 2 * chunkBytesMax) {
        const bytes = await run(streams.read(ownerOf(of), blob, offset, 2 * chunkBytesMax));
        if (bytes.length > 0) yield bytes;
        if (bytes.length < 2 * chunkBytesMax) return;
      }
    },
    async write(of, epoch, bytes) {
      const blob = `export-${sortable(epoch)}-${sortable(Date.now())}`;
      await keepOnly(of, await latest(of), blob);
      let [start, length, gathered] = [0, 0, [] as Uint8Array[]];
      for await (const piece of bytes) {
        gathered.push(piece);
        length += piece.length;
        if (length < chunkBytesMax) continue;
        await add(of, blob, start, Buffer.concat(gathered));
        [start, length, gathered] = [start + length, 0, []];
      }
      await add(of, blob, start, Buffer.concat(gathered));
      return blob;
    },
    async vouch(of, saved) {
      await add(of, voucherOf(saved.blob), 0, Buffer.from(Schema.encodeSync(SavedJson)(saved)));
      await keepOnly(of, saved, saved.blob);
    },
    clear: (of) => run(streams.drop(ownerOf(of))),
  };
}
