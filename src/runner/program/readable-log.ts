import { runnerLimits, transcriptLimits } from "../../limits.ts";
import type { TranscriptEntry } from "../transcript/events.ts";
import { type OpenLine, readable, remark, tagLines } from "../transcript/readable.ts";
import type { Arrears } from "./arrears.ts";
import { CappedFile } from "./capped-file.ts";

const form = { name: "log", bytesMax: runnerLimits.logBytesMax, notice: (text: string) => `${remark(text)}\n` };

/** Claude's timings of its own start, a dozen lines in every run. */
const chatter = /^\[session\/\w+] sessionId=.*\n/gm;

/** A run's log: its entries as text for a person. */
export class ReadableLog {
  readonly #file: CappedFile;
  /** An agent's standard error must not pass for its words, whereas a command's is left as it is. */
  readonly #isAgent: boolean;
  #last: OpenLine = "unknown";
  /** An agent's standard error, which waits a little for the end of the line that the agent is saying. */
  #aside: { text: string; readonly timeout: NodeJS.Timeout } | null = null;

  constructor(path: string, arrears: Arrears, isAgent: boolean) {
    this.#isAgent = isAgent;
    this.#file = new CappedFile(path, form, arrears);
  }

  get takesMore(): boolean {
    return this.#file.takesMore;
  }

  add(entry: TranscriptEntry): void {
    if (entry.type === "output" && this.#isSpeaking) {
      this.#aside ??= { text: "", timeout: setTimeout(() => this.flush(), transcriptLimits.asideMs) };
      this.#aside.text += entry.text;
      if (this.#aside.text.length >= transcriptLimits.textCharsMax) this.flush();
      return;
    }
    if (entry.type !== this.#last) this.flush();
    this.#write(entry);
    if (!this.#isSpeaking) this.flush();
  }

  flush(): void {
    if (!this.#aside) return;
    const { text, timeout } = this.#aside;
    this.#aside = null;
    clearTimeout(timeout);
    this.#write({ type: "output", stream: "stderr", text });
  }

  close(): void {
    this.flush();
    this.#file.close();
  }

  get #isSpeaking(): boolean {
    return this.#file.midLine && (this.#last === "message" || this.#last === "thought");
  }

  #write(entry: TranscriptEntry): void {
    const open = this.#file.midLine ? this.#last : null;
    const isError = entry.type === "output" && this.#isAgent;
    const text = isError ? tagLines("stderr", entry.text.replace(chatter, ""), open === "output") : null;
    if (text === "") return;
    this.#file.write(readable(text === null ? entry : { type: "output", stream: "stderr", text }, open));
    this.#last = entry.type;
  }
}
