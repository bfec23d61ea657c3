// The node's side against a far side in this process: a true porter's calls, or one that says whatever a test likes.
import { createHash, randomBytes } from "node:crypto";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import * as Schema from "effect/Schema";
import fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { sandboxLimits } from "../../src/limits.ts";
import type { CallOptions } from "../../src/sandbox/calls.ts";
import { Link } from "../../src/sandbox/node/link.ts";
import { type AnyHandlers, OpenCalls } from "../../src/sandbox/porter/calls.ts";
import { encode, FrameReader } from "../../src/sandbox/wire/frames.ts";
import { Line } from "../../src/sandbox/wire/line.ts";

const { windowBytes, chunkBytesMax } = sandboxLimits;

function linkTo(handlers: AnyHandlers) {
  const home = mkdtempSync(join(tmpdir(), "moorline-wire-"));
  const ending = new AbortController();
  onTestFinished(() => {
    ending.abort();
    rmSync(home, { recursive: true });
  });
  const up = new TransformStream<Uint8Array, Uint8Array>();
  const upWriter = up.writable.getWriter();
  const calls = new OpenCalls(new Line((bytes) => upWriter.write(bytes), 60_000, ending), home, handlers);
  const frames = new FrameReader(Infinity);
  const write = (chunk: Uint8Array) => [...frames.read(chunk)].forEach((frame) => calls.receive(frame));
  const [reader, writer] = [up.readable.getReader(), new WritableStream({ write }).getWriter()];
  const link = new Link({ home, rest: new Uint8Array(), reader, writer, exited: Promise.resolve() }, 60_000, ending);
  return (method: string, options: Omit<CallOptions<unknown>, "result"> = {}) =>
    link.call({ method, params: null, marks: [] }, { result: Schema.Unknown, ...options });
}

test("frames come out as they went in, however the stream is cut up", () => {
  const frames = fc.array(fc.record({ id: fc.nat(), body: fc.uint8Array().map((bytes) => Buffer.from(bytes)) }));
  fc.assert(
    fc.property(frames, fc.integer({ min: 1, max: 40 }), (sent, step) => {
      const bytes = Buffer.concat(sent.map(({ id, body }) => encode("data", id, body)));
      const [reader, got] = [new FrameReader(1000), [] as unknown[]];
      for (let at = 0; at < bytes.length; at += step) got.push(...reader.read(bytes.subarray(at, at + step)));
      expect(got).toEqual(sent.map((frame) => ({ type: "data", ...frame })));
    }),
  );
});

describe("a call's streams", () => {
  test("carry any bytes both ways at once, in pieces of any size", async () => {
    const call = linkTo({
      async echo(_, { input, write }) {
        for await (const bytes of input) await write(bytes);
        return "echoed";
      },
    });
    const pieces = [0, 1, 5 << 20, ...Array<number>(5000).fill(7), chunkBytesMax].map((size) => randomBytes(size));
    const hash = (bytes: Buffer) => createHash("sha256").update(bytes).digest("hex");
    let echoed = "";
    const consume = async (stream: ReadableStream) => (echoed = hash(await buffer(stream)));
    const input = ReadableStream.from(pieces);
    expect(await call("echo", { input, output: { bytesMax: Infinity, consume } })).toBe("echoed");
    expect(echoed).toBe(hash(Buffer.concat(pieces)));
  });

  test("hold a writer back for a slow reader, on either side, and hold up no other call", async () => {
    const chunk = Buffer.alloc(chunkBytesMax);
    const go = Promise.withResolvers<void>();
    let [written, pulled] = [0, 0];
    const call = linkTo({
      async both(_, { input, write }) {
        for (; written < 4 * windowBytes; written += chunk.length) await write(chunk);
        return (await buffer(input)).length;
      },
      other: async () => "answered",
    });
    async function* input() {
      for (; pulled < 4 * windowBytes; pulled += chunk.length) yield chunk;
    }
    const consume = (stream: ReadableStream) => go.promise.then(() => buffer(stream));
    const slow = call("both", { input: input(), output: { bytesMax: Infinity, consume } });
    await vi.waitUntil(() => written >= windowBytes && pulled >= windowBytes);
    for (let round = 0; round < 5; round++) expect(await setImmediate().then(() => call("other"))).toBe("answered");
    expect([written, pulled]).toEqual([windowBytes, windowBytes]);
    go.resolve();
    expect(await slow).toBe(4 * windowBytes);
  });

  test("never pass for whole when either end has failed", async () => {
    const seen: unknown[] = [];
    const note = (stream: AsyncIterable<Uint8Array>) =>
      buffer(stream).then(
        () => seen.push("whole"),
        () => seen.push("broken"),
      );
    const call = linkTo({
      read: (_, { input }) => note(input),
      async write(_, { write }) {
        await write(Buffer.alloc(2 * windowBytes));
        throw Object.assign(new Error("write failed"), { code: "ENOSPC" });
      },
    });
    async function* input() {
      yield Buffer.alloc(2 * windowBytes);
      throw new Error("the store failed");
    }
    await expect(call("read", { input: input() })).rejects.toThrow("the store failed");
    await expect(call("write", { output: { bytesMax: Infinity, consume: note } })).rejects.toMatchObject({
      reason: "disk_full",
    });
    await vi.waitFor(() => expect(seen).toEqual(["broken", "broken"]));
    const refuse = () => Promise.reject(new Error("too large"));
    await expect(call("write", { output: { bytesMax: Infinity, consume: refuse } })).rejects.toThrow("too large");
  });

  test("may be left unread, and an input that is left is closed", async () => {
    const call = linkTo({ talk: (_, { write }) => write(Buffer.alloc(3 * windowBytes)).then(() => "done") });
    const closed = Promise.withResolvers<void>();
    const input = new ReadableStream({ pull: (out) => out.enqueue(Buffer.alloc(1000)), cancel: closed.resolve });
    expect(await call("talk", { input, output: { bytesMax: Infinity, consume: async () => {} } })).toBe("done");
    await closed.promise;
  });
});

test("a call that takes too long is unreachable, and its handler is aborted", async () => {
  const aborted = Promise.withResolvers<unknown>();
  const call = linkTo({
    wait: (_, { signal }) => new Promise(() => signal.addEventListener("abort", aborted.resolve)),
  });
  await expect(call("wait", { answerMs: 10 })).rejects.toMatchObject({ reason: "unreachable" });
  await aborted.promise;
});
