import * as acp from "@agentclientprotocol/sdk";
import { limits, runnerLimits } from "../../../limits.ts";
import type { Checkpoint, ExitReason } from "../../../machines/run/runner.ts";
import { entryPoint } from "../../state/build.ts";
import { atMost } from "../../state/time.ts";
import { type Agent, TurnFailure } from "../agent.ts";
import type { Relay } from "../relay.ts";
import type { ActiveTurn } from "../turn.ts";
import { choose } from "./permissions.ts";
import { Transcript } from "./transcript.ts";
import { wire } from "./wire.ts";

type Session = Pick<Checkpoint, "session" | "resumable">;
type Reopen = "session/resume" | "session/load";

const exitReasons = new Map<acp.StopReason, ExitReason>([
  ["end_turn", "turn_ended"],
  ["max_tokens", "agent_limit"],
  ["max_turn_requests", "agent_limit"],
  ["refusal", "agent_refused"],
  ["cancelled", "cancelled"],
]);

/** The client's side of ACP, for one agent and one session. Its methods throw `TurnFailure`. */
export class AcpClient {
  readonly #agent: Agent;
  readonly #connection: acp.ClientConnection;
  #turn: ActiveTurn;
  #sessionId = "";
  /** What the session was opened with, and how this agent takes one up again. */
  #opened: { readonly setting: acp.NewSessionRequest; readonly reopen: Reopen | null } | null = null;
  /** Set only while a prompt is out, which keeps the history that `session/load` replays out of the log. */
  #transcript: Transcript | null = null;
  #answer: Promise<unknown> = Promise.resolve();

  constructor(agent: Agent, turn: ActiveTurn) {
    this.#agent = agent;
    this.#turn = turn;
    this.#connection = acp
      .client({ name: "moorline" })
      .onNotification("session/update", ({ params }) => {
        this.#turn.progressed();
        this.#transcript?.add(params.update);
      })
      .onRequest("session/request_permission", ({ params }) => ({ outcome: this.#decide(params) }))
      .connect(wire(agent.child.stdin, agent.child.stdout, (bytes) => this.#turn.printed(bytes)));
    // A child of the agent may keep its output open, so the end of that is not waited for long.
    void agent.exited.then(() => atMost(runnerLimits.drainMs, this.closed)).then(() => this.#connection.close());
  }

  /** Resolves when the agent can no longer be spoken to. */
  get closed(): Promise<void> {
    return this.#connection.closed;
  }

  /** Makes a session, or takes up the `wanted` one. */
  async open(wanted: string | null, relay: Relay | null): Promise<Session> {
    const opened = await atMost(runnerLimits.handshakeMs, this.#explained(this.#handshake(wanted, relay)));
    if (!opened) throw new TurnFailure("no_progress", "The agent did not open a session in time.");
    this.#sessionId = opened.session;
    return opened;
  }

  /** Sends the turn's prompt, and waits for the agent to finish with it. */
  async prompt(turn: ActiveTurn): Promise<ExitReason> {
    this.#turn = turn;
    await this.#follow(turn);
    if (turn.over) return "cancelled";
    this.#transcript = new Transcript(turn.log);
    const answer = this.#connection.agent.request("session/prompt", {
      sessionId: this.#sessionId,
      prompt: [{ type: "text", text: turn.acp?.prompt ?? "" }],
    });
    this.#answer = answer;
    try {
      const reason = await this.#explained(answer.then(({ stopReason }) => exitReasons.get(stopReason)));
      if (!reason) throw new TurnFailure("protocol_error", "The agent ended its turn with no known stop reason.");
      return reason;
    } finally {
      this.#transcript = null;
    }
  }

  /** Asks the agent to give up the prompt that it has, if any, and waits until it does. */
  async cancel(): Promise<void> {
    if (!this.#transcript) return;
    const asked = this.#connection.agent.notify("session/cancel", { sessionId: this.#sessionId });
    await Promise.allSettled([asked, this.#answer]);
  }

  /** A warm session still has the path that it was opened with, which is stale once the data directory has moved. */
  async #follow({ launch: { cwd }, log }: ActiveTurn): Promise<void> {
    if (!this.#opened || this.#opened.setting.cwd === cwd) return;
    const { setting, reopen } = this.#opened;
    this.#opened = { setting: { ...setting, cwd }, reopen };
    const asked = reopen && this.#connection.agent.request(reopen, { ...setting, cwd, sessionId: this.#sessionId });
    const followed = asked?.then(
      () => true,
      () => false,
    );
    if (followed && (await atMost(runnerLimits.handshakeMs, followed))) return;
    log.note(`The working directory has moved from ${setting.cwd} to ${cwd}, and the agent could not be told.`);
  }

  async #handshake(wanted: string | null, relay: Relay | null): Promise<Session> {
    const { agent } = this.#connection;
    const { protocolVersion, agentCapabilities: can } = await agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities: {},
    });
    if (protocolVersion !== acp.PROTOCOL_VERSION) {
      throw new TurnFailure("protocol_error", `The agent speaks version ${protocolVersion} of ACP.`);
    }
    this.#turn.progressed();

    const reopen = can?.sessionCapabilities?.resume
      ? "session/resume"
      : can?.loadSession === true
        ? "session/load"
        : null;
    const resumable = reopen !== null;
    const mcpServers = relay ? [mcpServer(relay, can?.mcpCapabilities?.http === true)] : [];
    const setting: acp.NewSessionRequest = { cwd: this.#turn.launch.cwd, mcpServers };
    this.#opened = { setting, reopen };
    if (wanted === null) {
      const { sessionId } = await agent.request("session/new", setting);
      if (!isStorable(sessionId)) throw new TurnFailure("protocol_error", "The agent gave no usable session id.");
      return { session: sessionId, resumable };
    }
    if (!reopen) throw new TurnFailure("resume_unsupported", "The agent cannot load or resume a session.");
    await agent.request(reopen, { ...setting, sessionId: wanted });
    return { session: wanted, resumable };
  }

  #decide({ toolCall, options }: acp.RequestPermissionRequest): acp.RequestPermissionOutcome {
    const turn = this.#turn;
    if (turn.over) return { outcome: "cancelled" };
    turn.progressed();
    const kind = toolCall.kind ?? this.#transcript?.kindOf(toolCall.toolCallId) ?? "other";
    const option = choose(turn.acp?.permissions ?? "deny", kind, options);
    const verdict = option?.kind === "allow_once" ? "Allowed" : "Denied";
    turn.log.note(`${verdict} (${kind}): ${toolCall.title ?? toolCall.toolCallId}`);
    return option ? { outcome: "selected", optionId: option.optionId } : { outcome: "cancelled" };
  }

  /** Turns whatever went wrong with a request into the run's exit reason. */
  async #explained<A>(request: Promise<A>): Promise<A> {
    try {
      return await request;
    } catch (error) {
      if (error instanceof TurnFailure) throw error;
      if (error instanceof acp.RequestError) {
        throw new TurnFailure("agent_error", `The agent answered with error ${error.code}: ${error.message}`);
      }
      // The SDK does not check answers, so one of the wrong shape fails where it is taken apart.
      if (!this.#connection.signal.aborted) throw new TurnFailure("protocol_error", "The agent's answer is not ACP.");
      await atMost(runnerLimits.drainMs, this.#agent.exited);
      throw new TurnFailure("agent_exited", "The agent went away before its turn was over.");
    }
  }
}

function mcpServer({ url, token, env }: Relay, http: boolean): acp.McpServer {
  const name = "moorline";
  if (http) return { type: "http", name, url, headers: [{ name: "Authorization", value: `Bearer ${token}` }] };
  const variables = Object.entries(env).map(([variable, value]) => ({ name: variable, value }));
  return { name, command: process.execPath, args: [entryPoint("bridge")], env: variables };
}

/** A session's id ends up in Postgres. */
function isStorable(id: unknown): id is string {
  if (typeof id !== "string") return false;
  return id.length > 0 && id.length <= limits.lineCharsMax && id.isWellFormed() && !id.includes("\0");
}
