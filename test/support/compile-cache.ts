import { join } from "node:path";

/** A program that finds its modules already stripped of types need not load the stripper. */
export const compileCache = {
  NODE_COMPILE_CACHE: join(import.meta.dirname, "..", "..", "node_modules", ".cache", "moorline"),
};
