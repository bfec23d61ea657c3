import type * as Effect from "effect/Effect";
import type * as inputs from "../api/inputs.ts";
import type { KindInfo } from "../api/kinds.ts";
import type { Api } from "../api/service.ts";
import type { ErrorCode } from "../errors.ts";
import type { UsageQuery } from "../http/usage.ts";
import type { Explanation } from "../kinds/index.ts";
import { cliLimits } from "../limits.ts";
import type { Kind } from "../machines/core/protocols.ts";
import type { Connection } from "./data-dir.ts";
import { Failure, failure } from "./failure.ts";

type Call = (...args: never[]) => Effect.Effect<unknown, unknown>;
type Route<Method extends Call, Input = Parameters<Method>[0]> = [Input, Effect.Success<ReturnType<Method>>];
type AsSeen<Input> = Input & { seen?: string | undefined };
type Nothing = Record<string, never>;

/** The routes that the program uses, typed by the library calls that they mirror. */
interface Queries {
  status: Route<Api["status"], Nothing>;
  kinds: [Nothing, readonly KindInfo[]];
  list: Route<Api["list"]>;
  search: Route<Api["search"]>;
  stakes: Route<Api["stakes"]>;
  "tenants/list": Route<Api["tenants"]["list"], Nothing>;
  journal: Route<Api["journal"]>;
  explain: Route<Api["explain"]>;
  wait: Route<Api["waitFor"], { kind: "run"; id: string }>;
  "runs/log": Route<Api["runs"]["log"]>;
  "runs/transcript": Route<Api["runs"]["transcript"]>;
  "tasks/path": Route<Api["tasks"]["path"], { taskId: string }>;
  "tasks/export": Route<Api["tasks"]["export"]>;
  "tasks/diff": Route<Api["tasks"]["diff"], { taskId: string }>;
  "limits/list": Route<Api["limits"]["list"], Nothing>;
  "limits/all": Queries["limits/list"];
  "pools/list": Route<Api["pools"]["list"], Nothing>;
  usage: Route<Api["usage"], typeof UsageQuery.Type>;
  "usage/all": Queries["usage"];
  "node/health": Route<Api["node"]["health"], Nothing>;
}

interface Commands {
  "runs/start": Route<Api["runs"]["start"]>;
  "runs/cancel": Route<Api["runs"]["cancel"], AsSeen<{ runId: string }>>;
  "runs/resolve": Route<Api["runs"]["resolve"], AsSeen<{ runId: string }>>;
  "runs/approve": Route<Api["runs"]["approve"], { runId: string; approvalId?: string | undefined }>;
  "runs/deny": Commands["runs/approve"];
  "signals/send": Route<Api["signals"]["send"]>;
  "tasks/update": Route<Api["tasks"]["update"]>;
  "tasks/release": Route<Api["tasks"]["release"], AsSeen<{ taskId: string }>>;
  "sources/define": Route<Api["sources"]["define"]>;
  "sources/delete": Route<Api["sources"]["delete"], { sourceId: string }>;
  "monitors/set": Route<Api["monitors"]["set"]>;
  "monitors/clear": Route<Api["monitors"]["clear"]>;
  "monitors/trigger": Route<Api["monitors"]["trigger"], AsSeen<{ taskId: string }>>;
  "node/drain": Route<Api["node"]["drain"], Nothing>;
  "node/resume": Route<Api["node"]["resume"], Nothing>;
  "settings/set-restoring": Route<Api["settings"]["setRestoring"], { on: boolean }>;
  "settings/set-copies-may-act": Route<Api["settings"]["setCopiesMayAct"], { on: boolean }>;
  "settings/set-provider-enabled": Route<Api["settings"]["setProviderEnabled"]>;
  "settings/drop-hook": Route<Api["settings"]["dropHook"], { hook: string }>;
  "limits/set": Route<Api["limits"]["set"]>;
  "limits/clear": Route<Api["limits"]["clear"]>;
  "pools/set": Route<Api["pools"]["set"]>;
  "pools/remove": Route<Api["pools"]["remove"]>;
  "tenants/erase": Route<Api["tenants"]["erase"]>;
  "hosts/retire": Route<Api["hosts"]["retire"]>;
  create: Route<Api["create"], typeof inputs.Create.Encoded>;
  send: Route<Api["send"], typeof inputs.Send.Encoded>;
  retry: Route<Api["retry"]>;
  discard: Route<Api["discard"]>;
  reopen: Route<Api["reopen"]>;
  gc: Route<Api["gc"]>;
}

type Refusal = { readonly error?: { readonly code: ErrorCode; readonly message: string; readonly retryable: boolean } };

interface Settings {
  /** Asked for every request, since a supervisor may come back on another port. */
  readonly locate: () => Connection;
  readonly tenant?: string | undefined;
  /** What to do when nobody answers. */
  readonly advice: string;
}

/** These take as long as the work that they wait for. */
const unhurried = ["wait", "gc", "stakes", "tasks/diff", "hosts/retire", "runs/log/stream", "runs/transcript/stream"];

/** A supervisor's HTTP API. Every call rejects with a `Failure`. */
export class Client {
  readonly #settings: Settings;

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  get<Path extends keyof Queries>(path: Path, query: Queries[Path][0]): Promise<Queries[Path][1]> {
    return this.#json("GET", path, query);
  }

  post<Path extends keyof Commands>(path: Path, body: Commands[Path][0]): Promise<Commands[Path][1]> {
    return this.#json("POST", path, body ?? {});
  }

  explain<K extends Kind>(kind: K, id: string): Promise<Explanation<K>> {
    return this.#json("GET", "explain", { kind, id });
  }

  /** As `explain`, but null if there is no such entity. */
  find<K extends Kind>(kind: K, id: string): Promise<Explanation<K> | null> {
    return this.explain(kind, id).catch((error: Failure) =>
      error.code === "not_found" ? null : Promise.reject(error),
    );
  }

  /** The pages of a log or a transcript as they are written, for as long as one connection lasts. */
  async *stream<Path extends "runs/log" | "runs/transcript">(
    path: Path,
    query: Queries[Path][0],
  ): AsyncGenerator<Queries[Path][1]> {
    try {
      const { body } = await this.#send("GET", `${path}/stream`, query);
      if (body === null) return;
      let unfinished = "";
      for await (const chunk of body.pipeThrough(new TextDecoderStream())) {
        const lines = (unfinished + chunk).split("\n");
        unfinished = lines.pop() ?? "";
        for (const line of lines.filter((one) => one.startsWith("data: "))) {
          const event = JSON.parse(line.slice("data: ".length)) as Queries[Path][1] | Refusal;
          if ("ended" in event) yield event;
        }
      }
    } catch {
      // However it ended, the next request says why.
    }
  }

  async #json<A>(method: string, path: string, input: object): Promise<A> {
    const response = await this.#send(method, path, input);
    return response.json().then(
      (value) => value as A,
      (error: Error) => Promise.reject(this.#unreachable(new URL(response.url).origin, error)),
    );
  }

  async #send(method: string, path: string, input: object): Promise<Response> {
    const { url, token } = this.#settings.locate();
    const { tenant } = this.#settings;
    const given = Object.entries(input).filter(([, value]) => value !== undefined);
    const pairs = given.flatMap(([name, value]) => [value].flat().map((one) => [name, one] as [string, string]));
    const query = method === "GET" ? `?${new URLSearchParams(pairs).toString()}` : "";
    const response = await fetch(`${url}/api/${path}${query}`, {
      method,
      headers: {
        authorization: `Bearer ${token}`,
        ...(tenant === undefined ? {} : { "moorline-tenant": encodeURIComponent(tenant) }),
        ...(method === "GET" ? {} : { "content-type": "application/json" }),
      },
      ...(method === "GET" ? {} : { body: JSON.stringify(input) }),
      signal: unhurried.includes(path) ? null : AbortSignal.timeout(cliLimits.answerMs),
    }).catch((error: Error) => Promise.reject(this.#unreachable(url, error)));
    if (response.ok) return response;

    const { error } = ((await response.json().catch(() => null)) ?? {}) as Refusal;
    if (response.status === 401) throw failure(`${url} refused the token; use the one in its connection.json`);
    if (error?.code !== undefined) throw new Failure(error);
    const message = `${url} answered ${response.status}, and not as Moorline does; ${this.#settings.advice}`;
    // A proxy answers like this while the supervisor behind it restarts.
    throw new Failure({ message, code: "unreachable", retryable: response.status >= 502 });
  }

  #unreachable(url: string, { name, cause }: Error): Failure {
    // An error's own message may quote a header, and so the token.
    const { code, message: said } = (cause ?? {}) as Partial<NodeJS.ErrnoException>;
    const why = code ?? said ?? name;
    const message = `no supervisor answers at ${url} (${why}); ${this.#settings.advice}`;
    return new Failure({ message, code: "unreachable", retryable: true });
  }
}
