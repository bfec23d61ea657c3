import type { Options } from "../../api/options.ts";

/** What lets its user commit, sign, push and download, and so what an agent on the same machine needs too. */
const passedOn = [
  /^(SSH_AUTH_SOCK|GNUPGHOME|DBUS_SESSION_BUS_ADDRESS|EMAIL|XDG_\w+)$/,
  /^GIT_(SSH|SSH_COMMAND|SSH_VARIANT|CONFIG_GLOBAL|CONFIG_SYSTEM|CONFIG_NOSYSTEM|(AUTHOR|COMMITTER)_(NAME|EMAIL))$/,
  /^(https?|all|no)_proxy$/i,
  /^(SSL_CERT_(FILE|DIR)|GIT_SSL_CA(INFO|PATH)|NODE_EXTRA_CA_CERTS|(CURL|REQUESTS|AWS)_CA_BUNDLE|PIP_CERT)$/,
];

/** Gives runs on the `local` driver those variables of this process, under what the configuration says. */
export function withUsersVariables(configured: Options["runEnv"]): Options["runEnv"] {
  const own = Object.entries(process.env).filter(([name]) => passedOn.some((pattern) => pattern.test(name)));
  return (run) => ({
    ...(run.driver === "local" && Object.fromEntries(own)),
    ...(typeof configured === "function" ? configured(run) : configured),
  });
}
