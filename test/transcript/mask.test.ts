import { expect, test } from "vitest";
import { Mask, MaskedStream } from "../../src/runner/transcript/mask.ts";

const odd = 'p"a\\s/s<é😀\nword';

test.each([
  ["as it is", [odd], `a ${odd} b`, "a *** b"],
  ["in JSON", [odd], JSON.stringify({ odd }), '{"odd":"***"}'],
  ["in JSON in JSON", [odd], JSON.stringify(JSON.stringify(odd)), '"\\"***\\""'],
  ["as Python writes it", ["clé😀"], '"cl\\u00e9\\ud83d\\ude00"', '"***"'],
  ["as Go writes it", ["a<b&c"], '"a\\u003cb\\u0026c"', '"***"'],
  ["as PHP writes it", ["a/é"], '"a\\/\\u00e9"', '"***"'],
  ["through a terminal", ["one\ntwo"], "one\r\ntwo\r\n", "***\r\n"],
  ["without its last newline", ["token\n"], "Bearer token;", "Bearer ***;"],
  ["inside another", ["abc", "xabcx"], "xabcx abc xab", "*** *** xab"],
  ["overlapping another", ["abcd", "cdef"], "-abcdef-", "-***-"],
  ["after a false start", ["aab"], "aaab aa", "a*** aa"],
  ["unless it is empty", ["", " "], "a b", "a b"],
])("a secret is masked %s, wherever the text is split", (_, secrets, text, wanted) => {
  const mask = new Mask(secrets);
  expect(mask.text(text)).toBe(wanted);
  for (let first = 0; first <= text.length; first++) {
    for (let second = first; second <= text.length; second++) {
      const stream = new MaskedStream(mask);
      const parts = [text.slice(0, first), text.slice(first, second), text.slice(second)].map((part) =>
        stream.push(part),
      );
      expect(parts.every((part) => part.isWellFormed())).toBe(true);
      expect((parts.join("") + stream.release()).replace(/\*+/g, "***")).toBe(wanted);
    }
  }
});

test("letters that were given out early are not repeated, and the rest of their secret is masked", () => {
  const stream = new MaskedStream(new Mask(["secret"]));
  expect([stream.push("tests"), stream.release(3), stream.push(" pass"), stream.release(3)]).toEqual([
    "test",
    "s",
    " pas",
    "s",
  ]);
  expect([stream.push("ecr"), stream.release(3), stream.push("et!")]).toEqual(["", "", "***!"]);
});

test("JSON keeps its shape", () => {
  expect(new Mask(["1234"]).json({ "1234": [1234, 5, null, true, "x1234"] })).toEqual({
    "***": ["***", 5, null, true, "x***"],
  });
});
