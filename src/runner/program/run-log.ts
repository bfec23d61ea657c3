import { StringDecoder } from "node:string_decoder";
import { transcriptLimits } from "../../limits.ts";
import type { Turn } from "../runners.ts";
import { bounded, isPiece, split } from "../transcript/bounds.ts";
import type { EntryOf, Piece, TranscriptEntry } from "../transcript/events.ts";
import { lineOf, transcriptPath } from "../transcript/file.ts";
import { type Mask, MaskedStream } from "../transcript/mask.ts";
import { seenFrom } from "../transcript/paths.ts";
import type { Arrears } from "./arrears.ts";
import { CappedFile } from "./capped-file.ts";
import { ReadableLog } from "./readable-log.ts";

const transcriptForm = {
  name: "transcript",
  bytesMax: transcriptLimits.bytesMax,
  notice: (text: string) => lineOf({ type: "note", text }, Date.now()),
};

const sourceOf = (piece: Piece) => (piece.type === "output" ? piece.stream : piece.type);

/** The writing end of a run's transcript, and of the log that is its readable form. A resumed run appends to both. */
export class RunLog {
  readonly mask: Mask;
  readonly #cwd: string;
  readonly #log: ReadableLog;
  readonly #transcript: CappedFile;
  readonly #decoders = { stdout: new StringDecoder(), stderr: new StringDecoder() };
  readonly #streams = new Map<string, { readonly blank: Piece; readonly masked: MaskedStream }>();
  /** Chunks that are in the log already, and wait a moment to become one event. */
  #gathered: { piece: Piece; readonly at: number; readonly timeout: NodeJS.Timeout } | null = null;

  constructor({ logPath: path, acp, launch }: Pick<Turn, "logPath" | "acp" | "launch">, arrears: Arrears, mask: Mask) {
    this.mask = mask;
    this.#cwd = launch.cwd;
    this.#log = new ReadableLog(path, arrears, acp !== null);
    try {
      this.#transcript = new CappedFile(transcriptPath(path), transcriptForm, arrears);
    } catch (error) {
      this.#log.close();
      throw error;
    }
  }

  add(entry: TranscriptEntry): void {
    if (!this.#log.takesMore && !this.#transcript.takesMore) return;
    if (entry.type !== "output") this.#endWords(entry.type);
    if (!isPiece(entry)) return this.#write(bounded(entry, this.mask));
    const source = sourceOf(entry);
    const stream = this.#streams.get(source) ?? { blank: { ...entry, text: "" }, masked: new MaskedStream(this.mask) };
    this.#streams.set(source, stream);
    this.#write({ ...entry, text: stream.masked.push(entry.text) });
  }

  /** Adds what a process has printed, which may end in the middle of a character. */
  output(stream: EntryOf<"output">["stream"], bytes: Buffer): void {
    this.add({ type: "output", stream, text: this.#decoders[stream].write(bytes) });
  }

  /** Adds a line in the runner's own voice. */
  note(text: string): void {
    this.add({ type: "note", text });
  }

  /** Writes all that is held back. It comes before a run is said to have ended, when readers stop. */
  flush(): void {
    for (const stream of ["stdout", "stderr"] as const) {
      this.add({ type: "output", stream, text: this.#decoders[stream].end() });
    }
    for (const { blank, masked } of this.#streams.values()) this.#write({ ...blank, text: masked.release() });
    this.#log.flush();
    this.#storeGathered();
  }

  close(): void {
    this.flush();
    this.#log.close();
    this.#transcript.close();
  }

  /** A sentence keeps its last letters, though a secret begins with the same ones. */
  #endWords(next: TranscriptEntry["type"]): void {
    for (const { blank, masked } of this.#streams.values()) {
      if (blank.type === next || blank.type === "output") continue;
      this.#write({ ...blank, text: masked.release(transcriptLimits.harmlessCharsMax) });
    }
  }

  #write(entry: TranscriptEntry): void {
    if (isPiece(entry) && entry.text === "") return;
    this.#log.add(seenFrom(this.#cwd, entry));
    if (isPiece(entry)) return this.#gather(entry);
    this.#storeGathered();
    this.#store(entry, Date.now());
  }

  #gather(piece: Piece): void {
    if (this.#gathered && sourceOf(this.#gathered.piece) !== sourceOf(piece)) this.#storeGathered();
    this.#gathered ??= {
      piece: { ...piece, text: "" },
      at: Date.now(),
      timeout: setTimeout(() => this.#storeGathered(), transcriptLimits.gatherMs),
    };
    this.#gathered.piece = { ...piece, text: this.#gathered.piece.text + piece.text };
    if (this.#gathered.piece.text.length >= transcriptLimits.textCharsMax) this.#storeGathered();
  }

  #storeGathered(): void {
    if (!this.#gathered) return;
    const { piece, at, timeout } = this.#gathered;
    this.#gathered = null;
    clearTimeout(timeout);
    for (const part of split(piece)) this.#store(part, at);
  }

  #store(entry: TranscriptEntry, at: number): void {
    if (this.#transcript.takesMore) this.#transcript.write((this.#transcript.midLine ? "\n" : "") + lineOf(entry, at));
  }
}
