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
 * A stream begins only once, so an unfinished export is either vouched for or struck out, and never both.
 */
export interface Shelf {
  latest(of: Of): Promise<Saved | null>;
  read(of: Of, blob: string): AsyncIterable<Uint8Array>;
  /** Writes a new export under a claim, and gives its name. What earlier attempts left goes first. */
  write(of: Of, epoch: number, bytes: AsyncIterable<Uint8Array>): Promise<string>;
  /** Makes it the latest, and deletes those before it. It fails if a later attempt has struck it out. */
  vouch(of: Of, saved: Saved): Promise<void>;
  /** Gives a function that deletes the exports that are there now. However late it is called, it spares newer ones. */
  toClear(of: Of): Promise<() => Promise<void>>;
}

const SavedJson = Schema.fromJsonString(Saved);
const ownerOf = ({ tenant, workspace: id }: Of) => ({ tenant, kind: "workspace", id });
const voucherOf = (blob: string) => `${blob}.saved`;
const isVoucher = (name: string) => name.endsWith(voucherOf(""));
/** What takes the voucher's place for an export that is given up. */
const struckOut = Buffer.from("-");
const sortable = (number: number) => String(number).padStart(16, "0");
const { chunkBytesMax } = storeLimits;

export function makeShelf(streams: Streams): Shelf {
  const run = Effect.runPromise;

  async function latest(of: Of): Promise<Saved | null> {
    const vouchers = (await run(streams.names(ownerOf(of)))).filter(isVoucher);
    const lengths = vouchers.length === 0 ? [] : await run(streams.ends(ownerOf(of), vouchers));
    const name = vouchers.findLast((_, index) => lengths[index] !== struckOut.length);
    if (name === undefined) return null;
    const json = String(await run(streams.read(ownerOf(of), name, 0, chunkBytesMax)));
    // A newer one has just taken its place.
    return json === "" ? latest(of) : Schema.decodeSync(SavedJson)(json);
  }

  /** Its writer may yet be at work, so an export goes only once nobody can vouch for it. */
  async function dropUnfinished(of: Of, before: string): Promise<void> {
    const owner = ownerOf(of);
    const names = await run(streams.names(owner));
    for (const blob of names.filter((name) => name < before && !isVoucher(name))) {
      const name = voucherOf(blob);
      if (!names.includes(name)) await run(streams.append(owner, [{ name, start: 0, bytes: struckOut }]));
      const [length] = await run(streams.ends(owner, [name]));
      if (length === struckOut.length) await run(streams.drop(owner, { only: blob }));
    }
  }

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
      await dropUnfinished(of, blob);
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
      await run(streams.drop(ownerOf(of), { before: saved.blob }));
    },
    async toClear(of) {
      const last = (await run(streams.names(ownerOf(of)))).at(-1);
      return async () => (last === undefined ? undefined : run(streams.drop(ownerOf(of), { before: `${last}/` })));
    },
  };
}
