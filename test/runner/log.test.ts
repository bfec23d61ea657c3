import { appendFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect } from "vitest";
import { inFile, logChanged, readLog } from "../../src/runner/log.ts";
import { signal, test } from "./rig.ts";

test("a log reads back whole in pages of any size", async ({ rig }) => {
  const path = join(rig.root, "log");
  const written = "aé€😀z😀€é";
  writeFileSync(path, written);
  for (let limitBytes = 1; limitBytes < 9; limitBytes++) {
    let read = "";
    for (let offset = 0; offset < Buffer.byteLength(written); ) {
      const { text, nextOffset } = await readLog(inFile(path), { offset, limitBytes });
      read += text;
      offset = nextOffset;
    }
    expect(read).toBe(written);
  }
  expect((await readLog(inFile(path), { offset: 2, limitBytes: 4 })).text).toBe("€");
});

test("a missing log is empty", async ({ rig }) => {
  expect(await readLog(inFile(rig.logPath()), { offset: 3, limitBytes: 9 })).toEqual({
    text: "",
    offset: 3,
    nextOffset: 3,
  });
});

test("a follower waits for the log's directory, and for a whole character", async ({ rig }) => {
  const path = rig.logPath();
  const euro = Buffer.from("€");
  const changed = logChanged(path, 0, signal);
  mkdirSync(dirname(path));
  writeFileSync(path, euro.subarray(0, 2));
  expect(await readLog(inFile(path), { offset: 0, limitBytes: 9 })).toEqual({ text: "", offset: 0, nextOffset: 0 });
  await expect(logChanged(path, 0, AbortSignal.timeout(20))).rejects.toThrow();
  appendFileSync(path, euro.subarray(2));
  await changed;
});
