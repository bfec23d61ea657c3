import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { inject, onTestFinished } from "vitest";

const digestOf = (bytes: Buffer) => `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
const json = (value: unknown) => Buffer.from(JSON.stringify(value));
const described = (type: string, bytes: Buffer) => ({
  mediaType: `application/vnd.docker.${type}`,
  size: bytes.length,
  digest: digestOf(bytes),
});

export interface Registry {
  /** Its one image, which no engine has yet. */
  readonly image: string;
  readonly host: string;
  /** The `Authorization` header of each request. */
  readonly requests: Array<string | undefined>;
  /** What it demands in that header. */
  login: string | null;
  /** It has lost the image's layer, which an engine finds out only in the midst of a pull. */
  isDamaged: boolean;
  close(): void;
}

/** Serves the engine's registry for the length of a test. */
export async function serveRegistry(): Promise<Registry> {
  const { registry: address, archive } = inject("engine");
  const name = `team/${randomUUID()}`;
  // Whatever follows an archive's end changes only its digest.
  const files = Buffer.concat([readFileSync(archive), Buffer.alloc(512).fill(name)]);
  const layer = gzipSync(files, { level: 1 });
  const architecture = process.arch === "x64" ? "amd64" : process.arch;
  const config = json({
    architecture,
    os: "linux",
    config: {},
    rootfs: { type: "layers", diff_ids: [digestOf(files)] },
  });
  const mediaType = "application/vnd.docker.distribution.manifest.v2+json";
  const layers = [described("image.rootfs.diff.tar.gzip", layer)];
  const manifest = json({ schemaVersion: 2, mediaType, config: described("container.image.v1+json", config), layers });
  const content = new Map([
    ["/v2/", json({})],
    [`/v2/${name}/manifests/latest`, manifest],
    [`/v2/${name}/manifests/${digestOf(manifest)}`, manifest],
    [`/v2/${name}/blobs/${digestOf(config)}`, config],
    [`/v2/${name}/blobs/${digestOf(layer)}`, layer],
  ]);

  const server = createServer(({ url = "", headers }, response) => {
    registry.requests.push(headers.authorization);
    const refuse = (status: number, code: string, more = {}) =>
      response
        .writeHead(status, { "content-type": "application/json", ...more })
        .end(json({ errors: [{ code, message: code.toLowerCase().replace("_", " ") }] }));
    if (registry.login && headers.authorization !== registry.login) {
      return refuse(401, "UNAUTHORIZED", { "www-authenticate": 'Basic realm="test"' });
    }
    const body = content.get(url);
    if (!body) return refuse(404, "MANIFEST_UNKNOWN");
    if (body === layer && registry.isDamaged) return refuse(404, "BLOB_UNKNOWN");
    const type = body === manifest ? mediaType : "application/octet-stream";
    const about = { "content-type": type, "content-length": body.length, "docker-content-digest": digestOf(body) };
    return response.writeHead(200, about).end(body);
  });
  const close = () => server.close().closeAllConnections();
  const { host } = address;
  const registry: Registry = { image: `${host}/${name}`, host, requests: [], login: null, isDamaged: false, close };
  await once(server.listen(address.socketPath), "listening");
  onTestFinished(close);
  return registry;
}
