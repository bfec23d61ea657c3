import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { join } from "node:path";

/** A loopback proxy in front of a Postgres on a Unix socket. It counts what passes, and fails as networks do. */
export interface Proxy {
  readonly url: string;
  /** The text of every statement sent since `reset`. */
  readonly statements: readonly string[];
  /** What Postgres has sent since `reset`. */
  readonly bytesRead: number;
  /** How many connections it has turned away. */
  readonly refused: number;
  reset(): void;
  /** Drops all traffic of the connections that are listening, and tells neither end. Says how many there were. */
  silenceListeners(): number;
  /** Refuses new connections, or lets them in again. */
  setRefusing(refusing: boolean): void;
  /** Cuts every connection and refuses new ones, or lets them in again. */
  setDown(down: boolean): void;
  /** Cuts the connection that next sends such a statement: `before` Postgres gets it, or `after` it has run. */
  cutAt(statement: Pattern, when: "before" | "after"): Promise<void>;
  /** Keeps every such statement from Postgres, until it is passed or the gate is opened. */
  gate(statement: RegExp): Gate;
  close(): Promise<void>;
}

type Pattern = Pick<RegExp, "test">;

export interface Gate {
  /** Gives the statements that it has stopped, one at a time and in order. */
  next(): Promise<Held>;
  /** Passes those that `next` has not given, and stops no more. */
  open(): void;
}

export interface Held {
  /** Lets it reach Postgres, and waits for the answer. */
  pass(): Promise<void>;
  /** Cuts its sender off. It can still be passed, as a packet that was long on its way. */
  hangUp(): void;
}

interface Link {
  readonly client: Socket;
  readonly server: Socket;
  listens: boolean;
  silent: boolean;
  /** Set while a reply is being swallowed. */
  onSwallowed: (() => void) | null;
  /** What the client has sent since a gate stopped it. */
  held: Buffer[] | null;
}

const sslRequest = 80877103;

/** Finds the statements in a client's stream of bytes, however it is cut into chunks. */
function statementReader(): (chunk: Buffer) => string[] {
  let unread: Buffer = Buffer.alloc(0);
  // The messages that open a connection have no type byte.
  let typeBytes = 0;
  return (chunk) => {
    unread = unread.length === 0 ? chunk : Buffer.concat([unread, chunk]);
    const texts: string[] = [];
    while (unread.length >= typeBytes + 4 && unread.length >= typeBytes + unread.readInt32BE(typeBytes)) {
      const message = unread.subarray(0, typeBytes + unread.readInt32BE(typeBytes));
      unread = unread.subarray(message.length);
      const type = typeBytes === 0 ? null : message.toString("latin1", 0, 1);
      const from = type === "P" ? message.indexOf(0, 5) + 1 : 5;
      if (type === "P" || type === "Q") texts.push(message.toString("utf8", from, message.indexOf(0, from)).trim());
      if (type === null && message.readInt32BE(4) !== sslRequest) typeBytes = 1;
    }
    return texts;
  };
}

const endsReady = (chunk: Buffer) => chunk.subarray(-6, -1).toString("latin1") === "Z\0\0\0\x05";

function hold(link: Link): Held {
  link.held = [];
  return {
    pass: async () => {
      link.server.write(Buffer.concat(link.held ?? []));
      link.held = null;
      await once(link.server, "data");
    },
    hangUp: () => {
      link.silent = true;
      link.client.removeAllListeners("close").destroy();
    },
  };
}

export async function startProxy(postgresUrl: string): Promise<Proxy> {
  const url = new URL(postgresUrl);
  const socketPath = join(decodeURIComponent(url.hostname), `.s.PGSQL.${url.port}`);
  const links = new Set<Link>();
  const traps: { statement: Pattern; when: "before" | "after"; sprung: () => void }[] = [];
  const gates = new Map<(held: Held) => void, RegExp>();
  const seen = { statements: [] as string[], bytesRead: 0, refused: 0 };
  let isRefusing = false;

  const cut = (link: Link) => {
    links.delete(link);
    link.client.destroy();
    link.server.destroy();
    link.onSwallowed?.();
  };

  const listener = createServer({ noDelay: true }, (client) => {
    if (isRefusing) {
      seen.refused++;
      return void client.destroy();
    }
    const server = connect(socketPath);
    const link: Link = { client, server, listens: false, silent: false, onSwallowed: null, held: null };
    const statementsIn = statementReader();
    links.add(link);
    client.on("data", (chunk: Buffer) => {
      if (link.silent) return;
      for (const text of statementsIn(chunk)) {
        seen.statements.push(text);
        link.listens ||= /^listen/i.test(text);
        const at = traps.findIndex(({ statement }) => statement.test(text));
        const [trap] = at < 0 ? [] : traps.splice(at, 1);
        if (trap !== undefined) link.onSwallowed = trap.sprung;
        if (trap?.when === "before") return cut(link);
        if (link.held === null) [...gates].find(([, statement]) => statement.test(text))?.[0](hold(link));
      }
      if (link.held === null) link.server.write(chunk);
      else link.held.push(chunk);
    });
    link.server.on("data", (chunk: Buffer) => {
      if (link.silent) return;
      seen.bytesRead += chunk.length;
      if (link.onSwallowed === null) client.write(chunk);
      else if (endsReady(chunk)) cut(link);
    });
    client.on("error", () => {}).on("close", () => cut(link));
    link.server.on("error", () => {}).on("close", () => link.silent || client.end());
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  url.host = `127.0.0.1:${(listener.address() as AddressInfo).port}`;

  return Object.assign(seen, {
    url: url.href,
    reset: () => void Object.assign(seen, { statements: [], bytesRead: 0 }),
    silenceListeners: () => {
      const listening = [...links].filter(({ listens, silent }) => listens && !silent);
      for (const link of listening) link.silent = true;
      return listening.length;
    },
    setRefusing: (refusing: boolean) => void (isRefusing = refusing),
    setDown: (down: boolean) => {
      isRefusing = down;
      if (down) links.forEach(cut);
    },
    cutAt: (statement: Pattern, when: "before" | "after") =>
      new Promise<void>((sprung) => traps.push({ statement, when, sprung })),
    gate: (statement: RegExp) => {
      const stopped: Held[] = [];
      const takers: ((held: Held) => void)[] = [];
      const stop = (held: Held) => (takers.length > 0 ? takers.shift()?.(held) : void stopped.push(held));
      gates.set(stop, statement);
      return {
        next: async () => stopped.shift() ?? new Promise<Held>((take) => takers.push(take)),
        open: () => {
          gates.delete(stop);
          for (const held of stopped.splice(0)) held.pass().catch(() => {});
        },
      };
    },
    close: async () => {
      links.forEach(cut);
      await once(listener.close(), "close");
    },
  });
}
