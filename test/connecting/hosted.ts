import { execFile } from "node:child_process";
import { once } from "node:events";
import { chmod, copyFile, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { chooseAccount, provideDirectory, spawnAs } from "../../src/postgres/account.ts";
import { findBinaries } from "../../src/postgres/binaries.ts";
import { dataOf, initialize } from "../../src/postgres/cluster.ts";
import { eventually } from "../supervisor/support.ts";
import { query } from "../support/query.ts";

export const execute = promisify(execFile);

/** A loopback port on which nothing listens. */
export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** An authority, a server's certificate for `localhost` alone, a client's for the user `certified`, and a stranger. */
async function makeCertificates(cwd: string): Promise<void> {
  const openssl = (line: string) => execute("openssl", line.split(" "), { cwd });
  const make = (name: string, subject: string, more = "") =>
    openssl(
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${subject} -keyout ${name}.key -out ${name}.crt${more}`,
    );
  const signed = " -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:false";
  await Promise.all([make("ca", "authority"), make("stranger", "stranger")]);
  await make("server", "localhost", `${signed} -addext subjectAltName=DNS:localhost`);
  await make("client", "certified", signed);
  await openssl("pkey -in client.key -aes256 -passout pass:sesame -out locked.key");
  for (const name of ["client.key", "locked.key"]) await chmod(join(cwd, name), 0o600);
}

/** A password with all that a URL must escape. */
export const awkward = "p@ss/w:rd #?%+é";

/** Each user is let in by one rule. The password is `hunter2`, except that `odd` has the awkward one. */
const rules = {
  either: "host all either 127.0.0.1/32 scram-sha-256",
  odd: "host all odd 127.0.0.1/32 scram-sha-256",
  secure: "hostssl all secure 127.0.0.1/32 scram-sha-256",
  rotating: "hostssl all rotating 127.0.0.1/32 scram-sha-256",
  plain: "hostnossl all plain 127.0.0.1/32 scram-sha-256",
  certified: "hostssl all certified 127.0.0.1/32 cert",
  near: "local all near scram-sha-256",
};

/** A Postgres as a provider gives it: on TCP, with passwords and a certificate from an authority of its own. */
export async function startHosted() {
  const directory = await mkdtemp(join(tmpdir(), "moorline-hosted-"));
  await chmod(directory, 0o711);
  const binaries = await findBinaries(null);
  const account = await chooseAccount([directory, join(binaries.directory, "postgres")]);
  const [files, socket] = [join(directory, "files"), join(directory, "s")];
  await Promise.all([mkdir(files), mkdir(socket)]);
  await Promise.all([initialize({ directory, binaries, account }), makeCertificates(files)]);
  for (const name of ["server.crt", "server.key", "ca.crt"]) await copyFile(join(files, name), join(socket, name));
  await chmod(join(socket, "server.key"), 0o600);
  await writeFile(join(socket, "hba"), ["local all moorline trust", ...Object.values(rules)].join("\n"));
  provideDirectory(account, socket);

  const port = await freePort();
  const settings = Object.entries({
    listen_addresses: "127.0.0.1",
    port,
    fsync: "off",
    unix_socket_directories: socket,
    hba_file: join(socket, "hba"),
    ssl: "on",
    ssl_cert_file: join(socket, "server.crt"),
    ssl_key_file: join(socket, "server.key"),
    ssl_ca_file: join(socket, "ca.crt"),
  }).map(([name, value]) => `--${name}=${value}`);
  const server = spawnAs(
    account,
    [join(binaries.directory, "postgres"), "-D", dataOf(directory), ...settings],
    "ignore",
  );
  const exited = once(server, "exit");
  const end = () => void server.kill("SIGQUIT");
  process.once("exit", end);

  const admin = <Row extends object>(text: string) =>
    query<Row>(`postgres://moorline@${encodeURIComponent(socket)}:${port}/postgres`, text);
  await eventually(() => admin("select"));
  for (const user of Object.keys(rules))
    await admin(`create role ${user} superuser login password '${user === "odd" ? awkward : "hunter2"}'`);

  return {
    port,
    socket,
    /** Holds the certificates. It has none of libpq's usual files, so it also serves as an empty home. */
    files,
    psql: join(binaries.directory, "psql"),
    admin,
    stop: async () => {
      process.off("exit", end);
      end();
      await exited;
      await rm(directory, { recursive: true, force: true });
    },
  };
}
