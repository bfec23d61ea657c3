import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { extname, join } from "node:path";
import type { Launch } from "../../drivers/driver.ts";
import type { StoredInput } from "../../kinds/run/stored-input.ts";
import { playAgent } from "./acp.ts";
import { type AgentScript, callerOf, type Ending } from "./script.ts";

/** What a run asks of its agent. */
export interface Part {
  readonly env: Launch["env"];
  /** Null for a plain command. */
  readonly acp: Pick<NonNullable<StoredInput["acp"]>, "model" | "mode"> | null;
}

/** What the stand-in for a plain command is told to do. */
export type CommandOutput = { readonly text: string } | { readonly code: number };

/** Where a script plays the agents of runs. */
export interface Stage {
  /** The process that a runner is to start for this part. */
  launch(part: Part, cwd: string | null): Launch & { readonly cwd: string };
  close(): void;
}

const standIn = join(import.meta.dirname, `stand-in${extname(import.meta.filename)}`);

/** Listens in `directory` for the stand-ins that runners start. */
export async function openStage(directory: string, script: AgentScript): Promise<Stage> {
  const socketPath = join(directory, "agents.sock");
  const sockets = new Set<Socket>();
  const server = createServer((socket) => {
    sockets.add(socket);
    socket.on("error", () => {}).on("close", () => sockets.delete(socket));
    const chunks: Buffer[] = [];
    socket.on("data", function enter(chunk: Buffer) {
      chunks.push(chunk);
      if (!chunk.includes("\n")) return;
      socket.off("data", enter);
      const entrance = JSON.parse(String(Buffer.concat(chunks))) as Part;
      if (entrance.acp === null) return void playCommand(socket, entrance, script);
      playAgent(socket, entrance, script);
      socket.write("\n");
    });
  });
  await once(server.listen(socketPath), "listening");
  return {
    launch: (part, cwd) => ({
      command: [process.execPath, standIn],
      // In one variable, so that settings such as NODE_OPTIONS do not act on the stand-in.
      env: { MOORLINE_STAND_IN: JSON.stringify({ socketPath, ...part }) },
      cwd: cwd !== null && existsSync(cwd) ? cwd : directory,
    }),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

async function playCommand(socket: Socket, { env }: Part, script: AgentScript): Promise<void> {
  const ended = new AbortController();
  socket.on("close", () => ended.abort());
  const send = (output: CommandOutput) => void socket.write(`${JSON.stringify(output)}\n`);
  try {
    const { answer, fail }: Ending =
      (await script({
        prompt: "",
        env,
        signal: ended.signal,
        say: async (text) => send({ text }),
        call: callerOf(env, ended.signal),
        ask: () => Promise.reject(new Error("A plain command cannot ask for permission; give the run an acp prompt.")),
      })) ?? {};
    if (answer !== undefined) send({ text: answer });
    send({ code: fail ? 1 : 0 });
  } catch (error) {
    send({ text: String(error) });
  }
  socket.end();
}
