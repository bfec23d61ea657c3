// A porter that keeps to the frames' form, and to nothing else.
import { expect, onTestFinished, test } from "vitest";
import { sandboxLimits } from "../../src/limits.ts";
import { type Exec, makeSandboxes, type Sandbox } from "../../src/sandbox/index.ts";
import { encode, FrameReader } from "../../src/sandbox/wire/frames.ts";
import { greeting } from "../../src/sandbox/wire/protocol.ts";
import { identity, signal } from "../runner/rig.ts";

type Answer = (id: number) => Uint8Array[];

const sample = {
  id: "runner",
  directory: "/home/runner",
  process: { host: "sandbox", boot: "boot", pid: 2, startedAt: "1" },
  program: { version: "1", digest: "digest" },
};
const times = (count: number, frame: Uint8Array) => Array<Uint8Array>(count).fill(frame);
const raw = (id: number, json: string) => [encode("reply", id, Buffer.from(json))];
const reply =
  (result: unknown): Answer =>
  (id) =>
    raw(id, JSON.stringify({ result }));

function tampered(answer: Answer, { home = '"/home"', stderr = 0 } = {}) {
  const signals: AbortSignal[] = [];
  const exec: Exec = async (_address, _command, signal) => {
    signals.push(signal);
    let out: ReadableStreamDefaultController<Uint8Array>;
    const stdout = new ReadableStream<Uint8Array>({ start: (controller) => void (out = controller) });
    out!.enqueue(Buffer.from(`${greeting}ready ${home}\n`));
    const frames = new FrameReader(Infinity);
    const write = (chunk: Uint8Array) => {
      for (const { type, id } of frames.read(chunk)) if (type === "call") out.enqueue(Buffer.concat(answer(id)));
    };
    const exited = Promise.withResolvers<number>();
    const stdin = new WritableStream({ write, close: () => exited.resolve(0) });
    return { stdin, stdout, stderr: ReadableStream.from([Buffer.alloc(stderr)]), exited: exited.promise };
  };
  const sandboxes = makeSandboxes(exec);
  onTestFinished(() => sandboxes.close());
  const address = { tenant: "t", lease: "l", driver: "d", ref: "r", generation: 1 };
  const use = <A>(work: (sandbox: Sandbox) => Promise<A>) =>
    sandboxes.use(address, { holder: "run/a", epoch: 1 }, signal, work);
  return { use, signals };
}

const watch = ({ runners }: Sandbox) => runners.watch(sample, "a", null, signal);
const read = ({ output }: Sandbox) => output.read("log", 0, 10, signal);
const serve = (sandbox: Sandbox) => sandbox.serveTools(async () => new Response()).then(() => watch(sandbox));
const exit = { reason: "exited", code: 0, signal: null, survivors: [], warm: false };
const exited = (change: object) => reply({ type: "exited", exit: { ...exit, ...change }, checkpoint: null });

const cases: Record<string, readonly [Answer, (sandbox: Sandbox) => Promise<unknown>]> = {
  "a frame of 4 GB": [() => [Buffer.from([0xfe, 0, 0, 0, 1, 0xff, 0xff, 0xff, 0xff])], watch],
  "a reply to no call": [(id) => reply(null)(id + 1), watch],
  "a call of its own": [(id) => [encode("call", id)], watch],
  "a reply that is not JSON": [(id) => raw(id, "{"), watch],
  "a reply that is nested without end": [(id) => raw(id, "[".repeat(1 << 20)), watch],
  "an error that does not exist": [(id) => raw(id, '{"error":"node_missing","said":""}'), watch],
  "a result of another shape": [exited({ reason: "because" }), watch],
  "a result too large to keep": [exited({ signal: "S".repeat(1 << 20) }), watch],
  "an answer too large to keep": [exited({ answer: "a".repeat(1 << 20) }), watch],
  "an approval whose id is too long for a key": [
    reply({ type: "approval", request: { id: "i".repeat(4000), title: "", tool: "edit", input: null, diff: [] } }),
    watch,
  ],
  "bytes where none belong": [(id) => [encode("data", id, Buffer.alloc(1))], watch],
  "more bytes than were asked for": [(id) => [encode("data", id, Buffer.alloc(11))], read],
  "frames with no bytes": [(id) => times(10, encode("data", id)), read],
  "bytes with no credit": [(id) => (id === 1 ? times(40, encode("data", id, Buffer.alloc(1 << 16))) : []), serve],
  "credit for nothing": [(id) => [encode("credit", id)], watch],
  "a flood of pings": [() => times(1000, encode("ping", 0)), watch],
};

test.for(Object.entries(cases))("%s is garbage, and drops the connection", async ([, [answer, work]]) => {
  const { use, signals } = tampered(answer);
  await expect(use(work)).rejects.toMatchObject({ name: "SandboxError", reason: "garbage" });
  expect(signals.map(({ aborted }) => aborted)).toEqual([true]);
});

test.for([{ home: '"relative"' }, { home: '"/\\u0000"' }, { home: "{" }, { stderr: 2 << 20 }])(
  "so is a greeting or a stderr like %j",
  async (start) => {
    await expect(tampered(() => [], start).use(watch)).rejects.toMatchObject({ reason: "garbage" });
  },
);

test("a runner is the one that was asked for, whatever the sandbox says", async () => {
  const { use } = tampered(reply({ ...sample, id: "other", directory: "/etc", more: true }));
  const runner = await use(({ runners }) => runners.spawn({ directory: "/home/r", identity: identity("a") }, signal));
  expect(runner).toEqual({ ...sample, id: "runner", directory: "/home/r" });
});

test("text is made fit for Postgres, and an error's words stay out of its message", async () => {
  expect(await tampered(exited({ answer: "a\0b\ud800 \\u0000 😀" })).use(watch)).toMatchObject({
    exit: { answer: "a\ufffdb\ufffd \\u0000 😀" },
  });
  await expect(tampered((id) => raw(id, '{"error":"failed","said":"theirs"}')).use(watch)).rejects.toMatchObject({
    message: "The call runners.watch failed in the sandbox.",
    said: "theirs",
  });
});

test("news that never ends is slowed to the set rate", async () => {
  const { burst, perSecond } = sandboxLimits.news;
  const { use } = tampered(reply({ type: "approval", request: null }));
  const began = performance.now();
  for (let count = 0; count < burst + 2; count++) await use(watch);
  expect(performance.now() - began).toBeGreaterThan(1900 / perSecond);
});
