import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import type { GitCredential } from "../../../src/providers/provider.ts";

/** A server on loopback for the bare repositories under a directory. */
export interface Forge {
  readonly url: string;
  /** Each password that it was sent. */
  readonly passwords: Set<string>;
  /** What it asks for, if anything. */
  login: GitCredential | null;
  /** It answers every request with 503. */
  isDown: boolean;
}

/** Serves `root` through `git http-backend`, and LFS objects through a mock of the batch API. */
export async function openForge(root: string, login: GitCredential | null): Promise<Forge> {
  const server = createServer((request, response) => {
    const sent = Buffer.from(request.headers.authorization?.slice("Basic ".length) ?? "", "base64").toString();
    if (sent !== "") forge.passwords.add(sent.slice(sent.indexOf(":") + 1));
    const isAllowed = forge.login === null || sent === `${forge.login.username}:${forge.login.password}`;
    if (forge.isDown) response.writeHead(503).end();
    else if (!isAllowed) response.writeHead(401, { "www-authenticate": "Basic" }).end();
    else void (request.url?.includes("/info/lfs/") ? serveLfs : serveGit)(root, request, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const forge: Forge = { url, passwords: new Set(), login, isDown: false };
  return forge;
}

async function serveGit(root: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [path, query] = (request.url ?? "").split("?");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: request.headers["git-protocol"]?.toString(),
    REMOTE_USER: "someone",
    REQUEST_METHOD: request.method,
    PATH_INFO: path,
    QUERY_STRING: query,
    CONTENT_TYPE: request.headers["content-type"],
    HTTP_CONTENT_ENCODING: request.headers["content-encoding"],
  };
  const backend = spawn("git", ["http-backend"], { env, stdio: ["pipe", "pipe", "ignore"] });
  request.pipe(backend.stdin.on("error", () => {}));
  const output = Buffer.concat(await backend.stdout.toArray());
  const end = output.indexOf("\r\n\r\n");
  const head = output.subarray(0, end).toString().split("\r\n");
  const { Status = "200", ...headers } = Object.fromEntries(head.map((line) => line.split(": ") as [string, string]));
  response.writeHead(Number.parseInt(Status, 10), headers).end(output.subarray(end + 4));
}

/** Objects are kept where git-lfs keeps those that are pushed to a path. */
async function serveLfs(root: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [repository = "", name = ""] = (request.url ?? "").split("/info/lfs/");
  const folderOf = (oid: string) => join(root, repository, "lfs/objects", oid.slice(0, 2), oid.slice(2, 4));
  const body = Buffer.concat(await request.toArray());
  if (name === "objects/batch") {
    const asked = JSON.parse(body.toString()) as { operation: string; objects: { oid: string; size: number }[] };
    const objects = asked.objects.map(({ oid, size }) => {
      const href = `http://${request.headers.host}${repository}/info/lfs/${oid}`;
      const isLost = asked.operation === "download" && !existsSync(join(folderOf(oid), oid));
      return { oid, size, ...(isLost ? { error: { code: 404 } } : { actions: { [asked.operation]: { href } } }) };
    });
    response.writeHead(200, { "content-type": "application/vnd.git-lfs+json" }).end(JSON.stringify({ objects }));
  } else if (name.startsWith("locks")) response.writeHead(404).end();
  else if (request.method === "GET") response.end(readFileSync(join(folderOf(name), name)));
  else {
    mkdirSync(folderOf(name), { recursive: true });
    writeFileSync(join(folderOf(name), name), body);
    response.end();
  }
}
