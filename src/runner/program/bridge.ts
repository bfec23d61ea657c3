// A program: the runner's tools on stdio, for agents that cannot use HTTP.
import { serveStdio } from "./stdio.ts";

const { MOORLINE_MCP_URL: url = "", MOORLINE_MCP_TOKEN: token = "" } = process.env;
await serveStdio(process.stdin, process.stdout, { url, token });
