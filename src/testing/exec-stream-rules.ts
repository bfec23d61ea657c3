import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Check } from "./driver-rules.ts";
import { execute, expectBytes, expectEcho, finish, printed, sh, staysPending } from "./exec-probe.ts";

const MiB = 2 ** 20;
/** More than the buffers of any chain of pipes, sockets and proxies. */
const floodBytes = 64 * MiB;
const stallMs = 1000;

/** Each value, and then what a terminal, a text decoder or a multiplexer would take for its own. */
const awkwardBytes = Buffer.concat([
  Uint8Array.from({ length: 256 }, (_, value) => value),
  Buffer.from("\r\n\n\r\x04\x01\x01\x01\x02\x02\x02\xef\xbb\xbf\n~.\x10\x11\xf0\x9f", "latin1"),
]);

/** What holds for the streams of a driver that has `exec`. */
export const execStreamRules: Readonly<Record<string, Check>> = {
  async "exec carries every byte value"(probe) {
    const { stdout } = await execute(probe, (await probe.acquire())(), ["cat"], awkwardBytes);
    expectBytes("the output", stdout, awkwardBytes);
  },

  async "exec carries a large input and output at once"(probe) {
    const input = randomBytes(8 * MiB);
    const execution = await probe.exec((await probe.acquire())(), ["cat"]);
    // A slow network breaks no rule, so this gets the time of several calls.
    expectBytes("the output", (await probe.inTime("the copy", finish(execution, input), 4)).stdout, input);
  },

  async "exec passes bytes on without waiting for a line or an end"(probe) {
    const execution = await probe.exec((await probe.acquire())(), ["cat"]);
    for (const byte of [0x61, 0, 0xf0, 0xff, 1]) await expectEcho(probe, execution, Uint8Array.of(byte));
  },

  async "closing stdin ends the input, and not the output"(probe) {
    assert.equal(await printed(probe, (await probe.acquire())(), "cat; sleep 0.2; echo after"), "after\n");
  },

  async "exec keeps stderr apart"(probe) {
    const command = sh("printf before; cat >&2; printf after");
    const { stdout, stderr } = await execute(probe, (await probe.acquire())(), command, awkwardBytes);
    expectBytes("stdout", stdout, Buffer.from("beforeafter"));
    expectBytes("stderr", stderr, awkwardBytes);
  },

  async "exec reports the exit code"(probe) {
    const call = await probe.acquire();
    for (const expected of [0, 7, 255]) {
      const { code } = await execute(probe, call(), sh(`exit ${expected}`));
      assert.ok(code === expected, `exit ${expected} was reported as ${code}`);
    }
    const { code } = await execute(probe, call(), sh("kill -KILL $$"));
    assert.ok(code !== 0, "a process that was killed was reported as a success");
  },

  async "exec's arguments stay text"(probe) {
    const args = [
      "two words",
      "",
      "$HOME",
      "$(echo run)",
      "`echo run`",
      "*",
      "a;b",
      `'"\\`,
      "a\nb\t",
      "-n",
      "é☃",
      "!!",
    ];
    const { stdout } = await execute(probe, (await probe.acquire())(), sh(`printf '<%s>' "$@"`, ...args));
    assert.equal(String(stdout), args.map((arg) => `<${arg}>`).join(""));
  },

  async "input that is not read holds its writer back"(probe) {
    const writer = (await probe.exec((await probe.acquire())(), ["sleep", "600"])).stdin.getWriter();
    for (let written = 0; written < floodBytes; written += MiB) {
      if (await staysPending(writer.write(new Uint8Array(MiB)), stallMs)) return;
    }
    assert.fail(`${floodBytes} bytes were accepted for a process that reads none`);
  },

  async "output that is not read holds its process back"(probe) {
    const call = await probe.acquire();
    const { stdout } = await probe.exec(call(), sh(`head -c ${floodBytes} /dev/zero && : >conformance-done`));
    await probe.inTime("the first output", stdout.getReader().read());
    await sleep(stallMs);
    const state = await printed(probe, call(), "[ -e conformance-done ] || echo held");
    assert.ok(state === "held\n", `${floodBytes} bytes were taken from a process with no reader`);
  },
};
