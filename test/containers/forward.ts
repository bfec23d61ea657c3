import { once } from "node:events";
import {
  type AddressInfo,
  connect,
  createServer,
  type ListenOptions,
  type NetConnectOpts,
  type Socket,
} from "node:net";

/** Passes connections on, byte for byte, until a test says otherwise. */
export class Forwarder {
  readonly #sockets = new Set<Socket>();
  readonly #server;
  #at: ListenOptions;

  constructor(to: NetConnectOpts, at: ListenOptions = { host: "127.0.0.1", port: 0 }) {
    this.#at = at;
    this.#server = createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
      const far = connect({ ...to, allowHalfOpen: true });
      this.#join(near, far);
      this.#join(far, near);
    });
  }

  get port(): number {
    return this.#at.port!;
  }

  /** After `close` it comes back on the same port. */
  async listen(): Promise<this> {
    await once(this.#server.listen(this.#at), "listening");
    if (!this.#at.path) this.#at = { ...this.#at, port: (this.#server.address() as AddressInfo).port };
    return this;
  }

  /** Ends each connection in good order, as a proxy that restarts does. */
  cut(): void {
    for (const socket of this.#sockets) socket.unpipe().end(() => socket.destroy());
  }

  silence(): void {
    for (const socket of this.#sockets) socket.unpipe().pause();
  }

  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  #join(from: Socket, to: Socket): void {
    this.#sockets.add(from);
    from.on("error", () => to.destroy()).on("close", () => this.#sockets.delete(from));
    from.pipe(to);
  }
}
