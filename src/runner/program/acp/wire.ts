import type { Readable, Writable } from "node:stream";
import type { AnyMessage, Stream } from "@agentclientprotocol/sdk";
import { excessInMessage } from "../../../json.ts";
import { runnerLimits } from "../../../limits.ts";
import { TurnFailure } from "../agent.ts";

/**
 * ACP over an agent's stdio. The SDK's `ndJsonStream` skips garbage and reads ahead without bound; this one fails on
 * garbage, and reads only as fast as messages are handled.
 */
export function wire(stdin: Writable, stdout: Readable, onRead: (bytes: number) => void): Stream {
  return {
    readable: ReadableStream.from(messages(stdout, onRead)),
    writable: new WritableStream({
      write(message) {
        if (stdin.writableLength > runnerLimits.messageBytesMax) {
          throw new TurnFailure("output_flood", "The agent keeps asking and does not read the answers.");
        }
        stdin.write(`${JSON.stringify(message)}\n`);
      },
    }),
  };
}

async function* messages(stdout: Readable, onRead: (bytes: number) => void): AsyncGenerator<AnyMessage> {
  let parts: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of stdout as AsyncIterable<Buffer>) {
    onRead(chunk.length);
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(0x0a, start);
      const end = newline < 0 ? chunk.length : newline + 1;
      parts.push(chunk.subarray(start, end));
      bytes += end - start;
      start = end;
      if (bytes > runnerLimits.messageBytesMax) {
        throw new TurnFailure("output_flood", `The agent sent a line of over ${runnerLimits.messageBytesMax} bytes.`);
      }
      if (newline < 0) break;
      const line = Buffer.concat(parts).toString().trim();
      parts = [];
      bytes = 0;
      if (line) yield parse(line);
    }
  }
}

function parse(line: string): AnyMessage {
  const excess = excessInMessage(line);
  if (excess !== null) throw new TurnFailure("output_flood", `The agent sent a message that ${excess}.`);
  try {
    const message = JSON.parse(line) as AnyMessage;
    if (message.jsonrpc === "2.0" && ("method" in message || "id" in message)) return message;
  } catch {
    // Reported below, like JSON of the wrong shape.
  }
  throw new TurnFailure("protocol_error", `The agent printed something that is not ACP: ${line}`);
}
