import { createGunzip, createGzip } from "node:zlib";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import { propertyOf } from "../../../causes.ts";
import { exportLimits } from "../../../limits.ts";
import { drain, type Reader, readerOf, through } from "./bytes.ts";
import { type Bytes, damaged, Entry, type Manifest, signature } from "./format.ts";

/** An entry, and the bytes of a pack or a file. Those that are not read before the next part are passed over. */
export interface Part {
  readonly entry: Entry;
  readonly body: Bytes;
}

/** The export would be past one of `exportLimits`. */
export class TooLarge extends Error {
  override readonly name = "TooLarge";
}

const decodeEntry = Schema.decodeUnknownOption(Schema.fromJsonString(Entry));

const hasBody = ({ kind }: Entry) => kind === "pack" || kind === "file";

/** Counts alike for a writer and a reader, so that whatever is written can be read. */
function budget(refusal: () => Error) {
  let [entries, listBytes, bytes] = [0, 0, 0];
  const check = (isWithin: boolean) => {
    if (!isWithin) throw refusal();
  };
  return {
    entry(length: number): void {
      listBytes += length;
      check(++entries <= exportLimits.entriesMax && listBytes <= exportLimits.listBytesMax);
      check(length <= exportLimits.entryBytesMax);
    },
    piece(length: number): void {
      bytes += length;
      check(bytes <= exportLimits.unpackedBytesMax);
    },
  };
}

function framed(bytes: Uint8Array): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(bytes.length);
  return Buffer.concat([length, bytes]);
}

/** The export that holds `entries`. It is compressed as it is read, and so needs no room on a disk. */
export async function* writeExport(
  entries: Iterable<Entry>,
  bodyOf: (entry: Entry) => Bytes,
  bytesMax: number,
): AsyncGenerator<Uint8Array> {
  async function* frames(): AsyncGenerator<Buffer> {
    const spend = budget(() => new TooLarge());
    for (const entry of [...entries, { kind: "end" } as const]) {
      const json = Buffer.from(JSON.stringify(entry));
      spend.entry(json.length);
      yield framed(json);
      if (!hasBody(entry)) continue;
      for await (const piece of bodyOf(entry)) {
        spend.piece(piece.length);
        if (piece.length > 0) yield framed(piece);
      }
      yield framed(new Uint8Array());
    }
  }

  let total = signature.length;
  yield Buffer.from(signature);
  for await (const piece of through(frames(), createGzip({ level: 3 }))) {
    total += piece.length;
    if (total > Math.min(bytesMax, exportLimits.bytesMax)) throw new TooLarge();
    yield piece;
  }
}

/** The parts of an export, less its end. It throws unless all of it is there, in order and within the limits. */
export async function* readExport(bytes: Bytes): AsyncGenerator<Part> {
  const outer = readerOf(bytes);
  const reader = readerOf(inflated(outer));
  const spend = budget(() => damaged("it is past a limit"));
  const length = async () => (await reader.exactly(4)).readUInt32BE();

  async function* bodyOf(entry: Entry): AsyncGenerator<Buffer> {
    let size = 0;
    for (let next = hasBody(entry) ? await length() : 0; next > 0; next = await length()) {
      spend.piece(next);
      size += next;
      if (entry.kind === "file" && size > entry.size) break;
      yield* reader.take(next);
    }
    if (entry.kind === "file" && size !== entry.size) throw damaged("a file is not of its stated size");
  }

  try {
    for (let rank = -1; ; ) {
      const size = await length();
      spend.entry(size);
      const entry = Option.getOrNull(decodeEntry((await reader.exactly(size)).toString()));
      if (entry === null) throw damaged("an entry is not valid");
      const next = ranks[entry.kind] ?? 3;
      if (rank < 1 ? next !== rank + 1 : next < Math.max(rank, 2)) throw damaged("its entries are out of order");
      rank = next;
      if (entry.kind === "end") break;
      const body = bodyOf(entry);
      // With no `return`, so that a reader who stops early leaves the rest to be passed over.
      yield { entry, body: { [Symbol.asyncIterator]: () => ({ next: () => body.next() }) } };
      await drain(body);
    }
    if (!(await reader.isAtEnd())) throw damaged("it goes on past its end");
  } finally {
    await reader.close();
    await outer.close();
  }
}

/** The manifest and the pack of an export that has just been opened. */
export async function openingOf(parts: AsyncIterator<Part>): Promise<{ manifest: Manifest; pack: Bytes }> {
  const [first, second] = [await parts.next(), await parts.next()];
  if (first.done || first.value.entry.kind !== "manifest" || second.done) throw damaged("it has no manifest");
  return { manifest: first.value.entry, pack: second.value.body };
}

const ranks: Partial<Record<Entry["kind"], number>> = { manifest: 0, pack: 1, staged: 2 };

async function* inflated(outer: Reader): AsyncGenerator<Buffer> {
  if ((await outer.exactly(signature.length)).toString() !== signature) throw damaged("it is of no known version");
  try {
    yield* through(outer.rest(), createGunzip());
  } catch (error) {
    throw String(propertyOf(error, "code")).startsWith("Z_") ? damaged("it cannot be decompressed", error) : error;
  }
}
