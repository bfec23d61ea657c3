// A program that runs in Docker's private network. Unix sockets reach across, so it joins two of them to ports there.
import { join } from "node:path";
import { Forwarder } from "./forward.ts";

const [directory = "", tlsPort, registryPort] = process.argv.slice(2);
const host = "127.0.0.1";

await new Forwarder({ host, port: Number(tlsPort) }, { path: join(directory, "tls.sock") }).listen();
await new Forwarder({ path: join(directory, "registry.sock") }, { host, port: Number(registryPort) }).listen();
