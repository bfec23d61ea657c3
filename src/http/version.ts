import { createRequire } from "node:module";

/** This package's version, for the API's description and the MCP handshake. */
export const { version } = createRequire(import.meta.url)("../../package.json") as { readonly version: string };
