import { Duplex } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { follow } from "../../src/drivers/docker/execution.ts";
import { newTag } from "../../src/drivers/docker/marks.ts";
import { finish } from "../../src/testing/exec-probe.ts";

const tag = newTag();
const mark = (word: string) => Buffer.from(`\xff${tag}${word}`, "latin1");

function split(bytes: Buffer, size: number): Buffer[] {
  return Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) => bytes.subarray(at * size, (at + 1) * size));
}

function frames(stream: number, size: number, ...parts: Uint8Array[]): Buffer[] {
  return split(Buffer.concat(parts), size).flatMap((body) => [Buffer.of(stream, 0, 0, 0, 0, 0, 0, body.length), body]);
}

/** What comes of an engine's stream that holds these bytes and then ends. */
async function outcomeOf(wire: Buffer, chunkSize: number) {
  const socket = new Duplex({ read() {}, write: (_bytes, _encoding, done) => done() });
  const started = follow(socket, tag, new AbortController().signal);
  for (const chunk of [...split(wire, chunkSize), null]) socket.push(chunk);
  return finish(await started);
}

const bytes = fc.array(fc.constantFrom(0xff, tag.charCodeAt(0), 0, 10)).map((values) => Buffer.from(values));
const size = fc.integer({ min: 1, max: 64 });
const wireOf = (stdout: Buffer, stderr: Buffer, frameSize: number) =>
  Buffer.concat([
    ...frames(1, frameSize, mark("run")),
    ...frames(2, frameSize, stderr, mark("..."), stderr, mark("007")),
    ...frames(1, frameSize, stdout, mark("007")),
  ]);

test("a container's output comes back as it was, however the engine and the network split it", () =>
  fc.assert(
    fc.asyncProperty(bytes, bytes, size, size, async (stdout, stderr, frameSize, chunkSize) => {
      const outcome = await outcomeOf(wireOf(stdout, stderr, frameSize), chunkSize);
      expect(outcome).toEqual({ code: 7, stdout, stderr: Buffer.concat([stderr, stderr]) });
    }),
  ));

test("a stream that ends at any earlier byte is not an exit", async () => {
  const wire = wireOf(Buffer.from("out"), Buffer.from("err"), 64);
  for (let length = 0; length < wire.length; length++) {
    await expect(outcomeOf(wire.subarray(0, length), 64)).rejects.toMatchObject({ reason: "outcome_unknown" });
  }
});
