import { AsyncLocalStorage } from "node:async_hooks";
import { type GitCredential, type ProviderRequest, WorkspaceError } from "../provider.ts";

type Environment = Readonly<Record<string, string | undefined>>;

/** Git's settings by key. A list sets the key once for each item. */
export type Config = Readonly<Record<string, string | readonly string[]>>;

/** The variables that add `config` to the settings that `environment` already gives git. */
export function configVariables(config: Config, environment: Environment): Record<string, string> {
  const variables: Record<string, string> = {};
  let count = Number(environment.GIT_CONFIG_COUNT ?? 0);
  for (const [key, values] of Object.entries(config)) {
    for (const value of [values].flat()) {
      variables[`GIT_CONFIG_KEY_${count}`] = key;
      variables[`GIT_CONFIG_VALUE_${count++}`] = value;
    }
  }
  return { ...variables, GIT_CONFIG_COUNT: String(count) };
}

/** The secrets' names have no `GIT_` in them, since git-lfs writes every such variable to its error log. */
const helper = `!f() { [ "$1" != get ] || printf 'username=%s\\npassword=%s\\n' "$MOORLINE_LOGIN_USERNAME" "$MOORLINE_LOGIN_PASSWORD"; }; f`;

/**
 * The variables with which any git, and git-lfs, logs in to the server of `repository` and to no other. Add them to
 * `environment`, whose own `GIT_CONFIG_COUNT` they continue. There are none unless `repository` is an HTTP(S) URL.
 */
export function credentialVariables(
  repository: string,
  { username, password }: GitCredential,
  environment: Environment = {},
): Record<string, string> {
  if (!/^https?:\/\//.test(repository) || !URL.canParse(repository)) return {};
  if (/[\0\r\n]/.test(username + password)) {
    throw new WorkspaceError("credential_unavailable", "a git credential must not hold a line break or NUL");
  }
  return {
    // The empty value drops every other helper for this server, so that none is asked to store the login.
    ...configVariables({ [`credential.${new URL(repository).origin}.helper`]: ["", helper] }, environment),
    MOORLINE_LOGIN_USERNAME: username,
    MOORLINE_LOGIN_PASSWORD: password,
  };
}

const requests = new AsyncLocalStorage<ProviderRequest>();

/** Gives the request's credential to every git that `work` starts, however deep in a submodule or an inspection. */
export function withLogin<A>(request: ProviderRequest, work: () => A): A {
  return request.credential === undefined ? work() : requests.run(request, work);
}

/** The variables of the credential that `withLogin` gave, if any. */
export function loginVariables(environment: Environment): Record<string, string> {
  const request = requests.getStore();
  return request?.credential ? credentialVariables(request.source.repository, request.credential, environment) : {};
}
