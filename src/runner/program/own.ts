import { basename } from "node:path";
import { version } from "../../http/version.ts";
import type { Program } from "../../machines/run/runner.ts";

/** The file that this runner was started from. */
export const programFile: string = process.argv[1] ?? "";

/** A program's file is named after its digest. */
export const ownProgram: Program = { version, digest: basename(programFile, ".cjs") };
