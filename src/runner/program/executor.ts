import { realpathSync } from "node:fs";
import { runnerLimits } from "../../limits.ts";
import type { Checkpoint, Exit, ExitReason, ProcessIdentity } from "../../machines/run/runner.ts";
import { endProcesses } from "../../process/end.ts";
import { orNull } from "../../process/errors.ts";
import { agentProcesses, markerOf } from "../state/processes.ts";
import { checkpointOf } from "../state/record.ts";
import { atMost } from "../state/time.ts";
import type { AcpClient } from "./acp/client.ts";
import { Agent, TurnFailure } from "./agent.ts";
import type { Relay } from "./relay.ts";
import { writeSignals } from "./signals.ts";
import type { Store } from "./store.ts";
import type { ActiveTurn } from "./turn.ts";
import type { Warden } from "./warden.ts";

const notFailures: ReadonlySet<ExitReason> = new Set(["turn_ended", "cancelled", "abandoned"]);

/** Carries turns out on one agent, from its start to the exit record. */
export class Executor {
  readonly #runner: ProcessIdentity;
  readonly #store: Store;
  readonly #warden: Warden;
  readonly #onAgentLost: () => void;
  #turn: ActiveTurn | null = null;
  #agent: Agent | null = null;
  #acp: AcpClient | null = null;
  #relay: Relay | null = null;
  #lost = false;
  #ending: Promise<readonly number[]> | null = null;

  constructor(runner: ProcessIdentity, store: Store, warden: Warden, onAgentLost: () => void) {
    this.#runner = runner;
    this.#store = store;
    this.#warden = warden;
    this.#onAgentLost = onAgentLost;
  }

  /** Runs a turn and records how it ended. True when the agent is kept warm. */
  async execute(turn: ActiveTurn): Promise<boolean> {
    this.#turn = turn;
    this.#entrust(turn.deadlineAt);
    this.#work(turn).then(
      (reason) => turn.stop(reason),
      (error: unknown) =>
        error instanceof TurnFailure
          ? turn.stop(error.reason, error.message)
          : turn.stop("spawn_failed", String(error)),
    );
    const reason = await turn.stopped;
    return reason !== null && (await this.#conclude(turn, reason));
  }

  /** Asks the agent to stop, then ends it and all that it started. Returns the survivors. */
  endAgent(): Promise<readonly number[]> {
    this.#ending ??= this.#end().then((survivors) => {
      if (survivors.length === 0) this.#warden.entrust(null);
      return survivors;
    });
    return this.#ending;
  }

  async #work(turn: ActiveTurn): Promise<ExitReason> {
    if (!turn.acp) {
      const agent = await this.#startAgent(turn, await this.#openRelay(turn));
      agent.child.stdin.end();
      agent.child.stdout.on("data", (chunk: Buffer) => this.#logOutput("stdout", chunk));
      await agent.exited;
      return "exited";
    }
    const { run } = turn.identity;
    const earlier = checkpointOf(this.#store.record, run);
    const [client, opened] = this.#acp ? [this.#acp, null] : await this.#openSession(turn);
    this.#acp = client;
    if (turn.over) return "cancelled";
    const binding = await client.prepare(turn);
    const { mayNotAsk: _stale, ...known } = { ...earlier, ...opened } as Checkpoint;
    if (!turn.over) this.#store.writeRun(run, { checkpoint: { ...known, ...binding } });
    return client.prompt();
  }

  async #openSession(turn: ActiveTurn): Promise<readonly [AcpClient, Checkpoint]> {
    const [{ AcpClient }, relay] = await Promise.all([import("./acp/client.ts"), this.#openRelay(turn)]);
    const agent = await this.#startAgent(turn, relay);
    const client = new AcpClient(agent, turn);
    void client.closed.then(() => {
      this.#lost = true;
      this.#onAgentLost();
    });
    const session = await client.open(relay);
    const { tenant, task, run } = turn.identity;
    const processes = agent.identity ? [agent.identity] : [];
    return [client, { tenant, agent: turn.identity.agent, task, run, ...session, failed: false, processes }];
  }

  async #openRelay(turn: ActiveTurn): Promise<Relay | null> {
    if (!turn.tools) return null;
    const { openRelay } = await import("./relay.ts");
    this.#relay = await openRelay(() => this.#turn);
    return this.#relay;
  }

  async #startAgent(turn: ActiveTurn, relay: Relay | null): Promise<Agent> {
    if (turn.over) throw new TurnFailure("cancelled", "The run ended before its agent started.");
    const marker = markerOf(this.#runner);
    const agent = await Agent.start(turn.launch, {
      ...relay?.env,
      ...writeSignals(turn.signals),
      [marker.name]: marker.value,
    });
    this.#agent = agent;
    agent.child.stderr.on("data", (chunk: Buffer) => this.#logOutput("stderr", chunk));
    const directory = orNull(() => realpathSync(turn.launch.cwd)) ?? turn.launch.cwd;
    this.#store.write({ launched: { runner: this.#runner, agent: agent.identity, directory } });
    this.#entrust(turn.deadlineAt);
    return agent;
  }

  #entrust(deadlineAt: number | null): void {
    const { launched, waits } = this.#store.record;
    this.#warden.entrust(launched && waits && { launched, deadlineAt, lingerMs: waits.lingerMs });
  }

  #logOutput(stream: "stdout" | "stderr", chunk: Buffer): void {
    this.#turn?.log.output(stream, chunk);
    this.#turn?.printed(chunk.length);
    // An ACP agent may chatter on stderr while it is stuck; only its updates count.
    if (!this.#turn?.acp) this.#turn?.progressed();
  }

  async #conclude(turn: ActiveTurn, reason: ExitReason): Promise<boolean> {
    const { run } = turn.identity;
    if (reason === "turn_ended") this.#relay?.noteIfUnlisted(turn);
    const warm = reason === "turn_ended" && turn.acp?.keepWarm === true && !this.#lost;
    const results = { ...this.#agent?.status, ...this.#acp?.results(turn) };
    const outcome: Exit = { reason, code: null, signal: null, ...results, survivors: [], warm };
    const last = checkpointOf(this.#store.record, run);
    const checkpoint = last && {
      ...last,
      failed: !notFailures.has(reason),
      resumable: last.resumable && reason !== "resume_unsupported",
    };
    if (warm) turn.log.flush();
    this.#store.writeRun(run, { checkpoint, outcome, exit: warm ? outcome : null });
    if (warm) {
      this.#entrust(null);
      return true;
    }

    const survivors = await this.endAgent();
    // How an ACP agent took our own signals says nothing about its turn.
    const status = turn.acp ? null : this.#agent?.status;
    turn.log.flush();
    this.#store.writeRun(run, { exit: { ...outcome, ...status, survivors } });
    return false;
  }

  async #end(): Promise<readonly number[]> {
    const agent = this.#agent;
    if (!agent) return [];
    if (this.#acp) await atMost(runnerLimits.cancelMs, this.#acp.cancel());
    const selector = agentProcesses({ ...this.#store.record.launched, runner: this.#runner, agent: agent.identity });
    const { survivors } = await endProcesses(selector, { graceMs: runnerLimits.graceMs });
    await atMost(runnerLimits.drainMs, agent.drained);
    return survivors;
  }
}
