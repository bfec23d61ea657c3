// The WebSocket of an `exec`. The client's `Exec` opens it; its streams have no back-pressure, so we carry our own.
import type { KubeConfig } from "@kubernetes/client-node";
import { propertyOf } from "../../causes.ts";
import { kubernetesLimits } from "../../limits.ts";
import { DriverError } from "../driver.ts";
import { Refusal } from "./answers.ts";
import type { Api } from "./api.ts";
import type { Place } from "./claim.ts";
import { sandboxName } from "./templates.ts";

/** What we use of the client's WebSocket, whose types it does not bring. */
export interface Socket {
  readonly protocol: string;
  readonly isPaused: boolean;
  send(data: Uint8Array, sent: (error?: Error | null) => void): void;
  ping(): void;
  pause(): void;
  resume(): void;
  terminate(): void;
  on(event: "close" | "pong", listener: () => void): unknown;
}

/** The first version in which input can be closed. */
const protocol = "v5.channel.k8s.io";

/** `receive` is given each frame, and may be called before this resolves. */
export async function openSocket(
  { connection: { sdk, config }, signal }: Api,
  { namespace, name }: Place,
  command: readonly string[],
  receive: (channel: number, data: Buffer) => void,
): Promise<Socket> {
  const query = new URLSearchParams({ container: sandboxName, stdin: "true", stdout: "true", stderr: "true" });
  for (const part of command) query.append("command", part);
  // The only way to pass the handshake an option.
  const abortable: KubeConfig = Object.create(config);
  abortable.applyToHTTPSOptions = async (options: object) => {
    await config.applyToHTTPSOptions(options);
    Object.assign(options, { signal, perMessageDeflate: false, maxPayload: kubernetesLimits.frameBytesMax });
  };
  const socket: Socket = await new sdk.Exec(abortable).handler
    .connect(`/api/v1/namespaces/${namespace}/pods/${name}/exec?${query.toString()}`, null, (channel, data) => {
      receive(channel, data);
      return true;
    })
    .catch(refused);
  if (socket.protocol === protocol) return socket;
  socket.terminate();
  throw new DriverError("invalid_spec", "The cluster cannot close a process's input; it needs Kubernetes 1.30.");
}

function refused(event: unknown): never {
  const error = propertyOf(event, "error") ?? event;
  const status = Number(/Unexpected server response: (\d+)/.exec(String(propertyOf(error, "message")))?.[1]);
  if (status === 400 || status === 404) throw new DriverError("in_transition", "The pod has just stopped.");
  throw status ? new Refusal(status, null) : error;
}
