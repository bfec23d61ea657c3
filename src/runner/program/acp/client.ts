import * as acp from "@agentclientprotocol/sdk";
import { runnerLimits } from "../../../limits.ts";
import type { Checkpoint, Exit, ExitReason } from "../../../machines/run/runner.ts";
import { atMost } from "../../state/time.ts";
import { type Agent, TurnFailure } from "../agent.ts";
import type { Relay } from "../relay.ts";
import type { ActiveTurn } from "../turn.ts";
import { Course } from "./course.ts";
import { failureOf, wordsOf } from "./failures.ts";
import { decide } from "./permissions.ts";
import { type Opened, Session } from "./session.ts";
import { Transcript } from "./transcript.ts";
import { wire } from "./wire.ts";

/** The client's side of ACP, for one agent and one session. Its methods throw `TurnFailure`. */
export class AcpClient {
  readonly #agent: Agent;
  readonly #connection: acp.ClientConnection;
  readonly #session: Session;
  #turn: ActiveTurn;
  /** Set only while a prompt is out, which keeps the history that `session/load` replays out of the log. */
  #transcript: Transcript | null = null;
  #course: Course | null = null;
  #pending: Promise<unknown> = Promise.resolve();
  #response: unknown = null;

  constructor(agent: Agent, turn: ActiveTurn) {
    this.#agent = agent;
    this.#turn = turn;
    this.#connection = acp
      .client({ name: "moorline" })
      .onNotification("session/update", ({ params }) => this.#updated(params.update))
      .onRequest("session/request_permission", async ({ params, signal }) => {
        const [turn, { dialect }] = [this.#turn, this.#session];
        if (turn.over) return { outcome: { outcome: "cancelled" } };
        turn.progressed();
        const course = this.#course ?? new Course(turn, dialect);
        return { outcome: await decide(params, { turn, course, dialect }, signal) };
      })
      .connect(wire(agent.child.stdin, agent.child.stdout, (bytes) => this.#turn.printed(bytes)));
    this.#session = new Session(this.#connection.agent);
    // A child of the agent may keep its output open, so the end of that is not waited for long.
    void agent.exited.then(() => atMost(runnerLimits.drainMs, this.closed)).then(() => this.#connection.close());
  }

  /** Resolves when the agent can no longer be spoken to. */
  get closed(): Promise<void> {
    return this.#connection.closed;
  }

  /** Makes a session, or takes up the one that the first turn wants. */
  open(relay: Relay | null): Promise<Opened> {
    return this.#inTime(this.#session.open(this.#turn, relay), "open a session");
  }

  /** Sets the session up for a turn: its directory, model and mode. */
  async prepare(turn: ActiveTurn): Promise<Pick<Checkpoint, "mayNotAsk">> {
    const session = this.#session;
    if (turn !== this.#turn) session.remembers = true;
    this.#turn = turn;
    this.#course = null;
    this.#response = null;
    await session.follow(turn);
    const willAsk = await this.#inTime(session.options.apply(turn, session.dialect), "take its model and mode");
    if (willAsk || turn.acp?.permissions === "allow") return {};
    turn.log.note(`This agent may act without asking, which the policy ${turn.acp?.permissions} cannot stop.`);
    return { mayNotAsk: true };
  }

  /** Sends the prepared turn's prompt, and waits for the agent to finish with it. */
  async prompt(): Promise<ExitReason> {
    const [turn, session] = [this.#turn, this.#session];
    if (turn.over) return "cancelled";
    const text = (session.remembers ? turn.acp?.followUp : undefined) ?? turn.acp?.prompt ?? "";
    const course = new Course(turn, session.dialect);
    const send = (): Promise<acp.PromptResponse> => {
      const prompt: acp.ContentBlock[] = [{ type: "text", text }];
      return this.#connection.agent.request("session/prompt", { sessionId: session.id, prompt });
    };
    this.#course = course;
    this.#transcript = new Transcript(turn.log);
    session.meter.beginTurn();
    const pending = session
      .loggedIn(send, () => !course.acted && !turn.over)
      .then((response) => {
        this.#response = response;
        return course.reasonFor(response.stopReason);
      });
    this.#pending = pending;
    try {
      const reason = await this.#explained(pending);
      if (!reason) throw new TurnFailure("protocol_error", "The agent ended its turn with no known stop reason.");
      return reason;
    } finally {
      this.#transcript = null;
    }
  }

  /** What the agent said last and used, if it has answered `turn`'s prompt. */
  results(turn: ActiveTurn): Pick<Exit, "answer" | "usage"> {
    if (turn !== this.#turn || this.#response === null) return {};
    const [answer, usage] = [this.#course?.answer(), this.#session.meter.usageOf(this.#response)];
    return { ...(answer ? { answer } : {}), ...(usage ? { usage } : {}) };
  }

  /** Asks the agent to give up the prompt that it has, if any, and waits until it does. */
  async cancel(): Promise<void> {
    if (!this.#transcript) return;
    const asked = this.#connection.agent.notify("session/cancel", { sessionId: this.#session.id });
    await Promise.allSettled([asked, this.#pending]);
  }

  #updated(update: acp.SessionUpdate): void {
    this.#turn.progressed();
    if (update.sessionUpdate === "usage_update") this.#session.meter.saw(update.cost);
    this.#session.options.learn(update);
    if (!this.#transcript) return;
    this.#transcript.add(update);
    this.#course?.add(update);
  }

  async #inTime<A>(work: Promise<A>, what: string): Promise<A> {
    const done = await atMost(runnerLimits.handshakeMs, this.#explained(work));
    if (done === undefined) throw new TurnFailure("no_progress", `The agent did not ${what} in time.`);
    return done;
  }

  /** Turns whatever went wrong with a request into the run's exit reason. */
  async #explained<A>(request: Promise<A>): Promise<A> {
    try {
      return await request;
    } catch (error) {
      if (error instanceof TurnFailure) throw error;
      if (error instanceof acp.RequestError) {
        throw new TurnFailure(failureOf(error), `The agent answered with error ${error.code}: ${wordsOf(error)}`);
      }
      // The SDK does not check answers, so one of the wrong shape fails where it is taken apart.
      if (!this.#connection.signal.aborted) throw new TurnFailure("protocol_error", "The agent's answer is not ACP.");
      await atMost(runnerLimits.drainMs, this.#agent.exited);
      throw new TurnFailure("agent_exited", "The agent went away before its turn was over.");
    }
  }
}
