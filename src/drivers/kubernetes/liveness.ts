// Tells a quiet process from a dead connection. A ping proves the way to the API server, and the pod's status the rest.
import { kubernetesLimits } from "../../limits.ts";
import type { Socket } from "./socket.ts";

/** How an `exec` is watched. */
export interface Vigil {
  readonly silenceMs: number;
  /** Whether the cluster says that the pod has gone, or that its node has. */
  isCutOff(): Promise<boolean>;
}

interface Life {
  heard(): void;
  sent(bytes: number): void;
  stop(): void;
}

const beatsPerSilence = 6;

/** Silence is counted in beats, so that a process that was itself held up does not blame the connection. */
export function watchLife(socket: Socket, vigil: Vigil, lose: () => void): Life {
  let [unanswered, quiet, unconfirmedBytes] = [0, 0, 0];
  socket.on("pong", () => {
    [unanswered, unconfirmedBytes] = [0, 0];
  });

  function heard(): void {
    [unanswered, quiet] = [0, 0];
  }

  function beat(): void {
    // While our reader is behind, we would not hear an answer.
    if (socket.isPaused) return heard();
    // A ping waits behind input that the process has not read.
    const patience = unconfirmedBytes >= kubernetesLimits.pieceBytesMax ? kubernetesLimits.blockedSilences : 1;
    if (++unanswered >= beatsPerSilence * patience) return lose();
    // Not while only output flows: a ping that finds the server finished resets the connection, and loses the rest.
    if (unanswered > 1 || unconfirmedBytes > 0) socket.ping();
    if (++quiet % beatsPerSilence !== 0) return;
    vigil.isCutOff().then(
      (isCutOff) => isCutOff && quiet >= beatsPerSilence && !socket.isPaused && lose(),
      // A request that failed says nothing about this connection.
      () => {},
    );
  }

  const timer = setInterval(beat, vigil.silenceMs / beatsPerSilence);
  return {
    heard,
    sent(bytes) {
      unconfirmedBytes += bytes;
    },
    stop: () => clearInterval(timer),
  };
}
