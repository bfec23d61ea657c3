import { buffer } from "node:stream/consumers";
import * as Schema from "effect/Schema";
import { sandboxLimits } from "../../limits.ts";
import type { Caller, Group } from "../calls.ts";
import { remoteCheckouts } from "../checkouts/remote.ts";
import type { Output, OutputCalls } from "../output.ts";
import type { Sandbox } from "../sandbox.ts";
import type { Mark } from "../wire/frames.ts";
import type { Connection } from "./connection.ts";
import type { Link } from "./link.ts";
import type { Pace } from "./pace.ts";
import { remoteRunners } from "./runners.ts";
import { serveTools } from "./tools.ts";

function remoteOutput(call: Caller<OutputCalls>, pace: Pace): Output {
  return {
    async read(path, offset, wanted, signal) {
      await pace.turn(signal);
      const bytesMax = Math.min(wanted, sandboxLimits.readBytesMax);
      let bytes: Uint8Array = new Uint8Array();
      const output = { bytesMax, consume: async (stream: ReadableStream) => (bytes = await buffer(stream)) };
      await call("output.read", { path, offset, bytesMax }, { result: Schema.Null, signal, output });
      return bytes;
    },
    async grown(path, offset, signal) {
      await pace.turn(signal);
      await call("output.grown", { path, offset }, { result: Schema.Null, signal, answerMs: null });
    },
    async remove(path) {
      await call("output.remove", { path }, { result: Schema.Null });
    },
  };
}

/** The sandbox as one `use` sees it: each call carries its marks, and ends with its signal. */
export function sandboxOn(connection: Connection, link: Link, marks: readonly Mark[], over: AbortSignal): Sandbox {
  const caller =
    <Calls extends Group<Calls>>(): Caller<Calls> =>
    (method, params, { signal, ...options }) =>
      link.call({ method, params, marks }, { ...options, signal: signal ? AbortSignal.any([over, signal]) : over });

  return {
    home: link.home,
    runners: remoteRunners(caller(), link.paces.news),
    output: remoteOutput(caller(), link.paces.reads),
    checkouts: remoteCheckouts(caller()),
    serveTools: (handle) => serveTools({ connection, link, marks, over }, handle),
  };
}
