// A program: the runner's tools on stdio, for agents that cannot use HTTP.
// A runner of the first release starts it by this path, even after an upgrade.
import { serveStdio } from "./stdio.ts";

const { MOORLINE_MCP_URL: url = "", MOORLINE_MCP_TOKEN: token = "" } = process.env;
void serveStdio(process.stdin, process.stdout, { url, token });
