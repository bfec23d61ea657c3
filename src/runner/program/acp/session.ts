import * as acp from "@agentclientprotocol/sdk";
import { limits, runnerLimits } from "../../../limits.ts";
import type { Checkpoint } from "../../../machines/run/runner.ts";
import { type Dialect, dialectOf, serverName, unknownDialect } from "../../dialects.ts";
import { atMost } from "../../state/time.ts";
import { TurnFailure } from "../agent.ts";
import type { Relay } from "../relay.ts";
import type { ActiveTurn } from "../turn.ts";
import { asksForLogin, failureOf, unattended, wordsOf } from "./failures.ts";
import { Options } from "./options.ts";
import { Meter } from "./usage.ts";

export type Opened = Pick<Checkpoint, "session" | "resumable" | "lostSession">;

type Peer = acp.ClientConnection["agent"];

const losses = {
  agent_lost_it: "The agent no longer has its earlier session, so this is a new one.",
  agent_cannot_resume: "The agent cannot take a session up again, so this is a new one.",
};

/** An agent's one session: logging in, making it or taking it up, and what is known of it. */
export class Session {
  readonly options: Options = new Options((method, params) =>
    this.#peer.request(method, { sessionId: this.id, ...params }),
  );
  readonly meter: Meter = new Meter();
  id = "";
  dialect: Dialect = unknownDialect;
  /** It holds an earlier run's conversation. */
  remembers = false;
  readonly #peer: Peer;
  #setting: acp.NewSessionRequest = { cwd: "", mcpServers: [] };
  #reopen: "session/resume" | "session/load" | null = null;
  /** Null once it has been tried. */
  #login: string | null = null;

  constructor(peer: Peer) {
    this.#peer = peer;
  }

  async open(turn: ActiveTurn, relay: Relay | null): Promise<Opened> {
    await this.#initialize(turn, relay);
    const resumable = this.#reopen !== null;
    const interrupted = turn.acp?.session ?? null;
    const wanted = interrupted ?? turn.acp?.continues ?? null;
    if (interrupted !== null && !resumable) {
      throw new TurnFailure("resume_unsupported", "The agent cannot load or resume a session.");
    }
    if (wanted !== null && (await this.#takeUp(wanted, turn))) {
      this.id = wanted;
      this.remembers = interrupted === null;
      turn.log.add({ type: "resume", from: this.remembers ? "earlier_run" : "interruption" });
      return { session: wanted, resumable };
    }

    const made = await this.loggedIn(() => this.#peer.request("session/new", this.#setting));
    if (!isStorable(made.sessionId)) throw new TurnFailure("protocol_error", "The agent gave no usable session id.");
    this.id = made.sessionId;
    this.options.learn(made);
    this.meter.openedNew();
    if (wanted === null) return { session: this.id, resumable };
    const lostSession = resumable ? "agent_lost_it" : "agent_cannot_resume";
    turn.log.note(losses[lostSession]);
    return { session: this.id, resumable, lostSession };
  }

  /** Makes a request. If the agent asks for a login, and can manage one alone, it has that done and tries once more. */
  async loggedIn<A>(request: () => Promise<A>, mayRepeat: () => boolean = () => true): Promise<A> {
    try {
      return await request();
    } catch (error) {
      const methodId = this.#login;
      if (methodId === null || !asksForLogin(error) || !mayRepeat()) throw error;
      this.#login = null;
      await this.#peer.request("authenticate", { methodId }).catch((refusal: unknown) => {
        if (!(refusal instanceof acp.RequestError)) throw refusal;
        throw new TurnFailure("login_required", `The agent could not log in: ${wordsOf(refusal)}`);
      });
      if (!mayRepeat()) throw error;
      return request();
    }
  }

  /** A warm session still has the path that it was opened with, which is stale once the data directory has moved. */
  async follow({ launch: { cwd }, log }: ActiveTurn): Promise<void> {
    const old = this.#setting.cwd;
    if (old === cwd) return;
    this.#setting = { ...this.#setting, cwd };
    const followed = this.#again(this.id).catch(() => false);
    if (await atMost(runnerLimits.handshakeMs, followed)) return;
    log.note(`The working directory has moved from ${old} to ${cwd}, and the agent could not be told.`);
  }

  async #initialize(turn: ActiveTurn, relay: Relay | null): Promise<void> {
    const hello: acp.InitializeRequest = { protocolVersion: acp.PROTOCOL_VERSION, clientCapabilities: {} };
    const { protocolVersion, agentCapabilities: can, ...about } = await this.#peer.request("initialize", hello);
    if (protocolVersion !== acp.PROTOCOL_VERSION) {
      throw new TurnFailure("protocol_error", `The agent speaks version ${protocolVersion} of ACP.`);
    }
    turn.progressed();
    this.dialect = dialectOf(about.agentInfo?.name);
    this.#login = unattended(about.authMethods ?? [])?.id ?? null;
    if (can?.sessionCapabilities?.resume) this.#reopen = "session/resume";
    else if (can?.loadSession === true) this.#reopen = "session/load";
    const mcpServers = relay ? [mcpServer(relay, can?.mcpCapabilities?.http === true)] : [];
    const _meta = turn.acp?.permissions === "allow" ? undefined : this.dialect.askingMeta;
    this.#setting = { cwd: turn.launch.cwd, mcpServers, ...(_meta && { _meta }) };
  }

  /** Most agents have no error of their own for a missing session, so any that says nothing else counts as that. */
  async #takeUp(sessionId: string, { log }: ActiveTurn): Promise<boolean> {
    try {
      return await this.loggedIn(() => this.#again(sessionId));
    } catch (error) {
      if (!(error instanceof acp.RequestError) || failureOf(error) !== "agent_error") throw error;
      log.note(`Asked for its earlier session, the agent answered: ${wordsOf(error)}`);
      return false;
    }
  }

  async #again(sessionId: string): Promise<boolean> {
    if (this.#reopen) this.options.learn(await this.#peer.request(this.#reopen, { ...this.#setting, sessionId }));
    return this.#reopen !== null;
  }
}

function mcpServer({ url, token, env, stdio }: Relay, http: boolean): acp.McpServer {
  const name = serverName;
  if (http) return { type: "http", name, url, headers: [{ name: "Authorization", value: `Bearer ${token}` }] };
  const variables = Object.entries(env).map(([variable, value]) => ({ name: variable, value }));
  return { name, ...stdio, env: variables };
}

/** A session's id ends up in Postgres. */
function isStorable(id: unknown): id is string {
  if (typeof id !== "string") return false;
  return id.length > 0 && id.length <= limits.lineCharsMax && id.isWellFormed() && !id.includes("\0");
}
