import { Effect, FastCheck as fc, Stream } from "effect";
import { expect, it } from "vitest";
import { chooseWording } from "../../src/runs/story/wording.js";
import { textOfEvents } from "../../src/services/runEvents.js";
import { masked } from "../../src/testing/fake/state/masking.js";

const written = "const token = await getToken()\n  return token;";
const stored = "const token = *** getToken()\n  return token;\n";

it.each([
  ["a whole stream", { text: written }, { text: `${written}\n` }],
  ["a preamble", { text: written.replace(/\s+/g, " "), respaced: true }, { text: `${written}\n` }],
  ["a stream cut after the secret", { text: written.slice(0, 30), cut: true }, { text: `${written}\n` }],
  ["a stream cut before it", { text: "const tok", cut: true }, { text: stored, masked: true }],
  [
    "a stream cut in it",
    { text: "const token = aw", cut: true },
    { text: stored.replace("***", "aw***"), masked: true },
  ],
  ["an attempt that failed", { text: "Let me", cut: true }, { text: stored, masked: true }],
  ["other words", { text: "Other words" }, { text: "Other words", rewritten: true }],
])("makes the most of %s", (_, heard, wording) =>
  expect(chooseWording(stored, 1, [{ cut: false, respaced: false, ...heard }])).toEqual(wording),
);

it("keeps the end of a stopped answer, of which less was stored than streamed", () =>
  expect(chooseWording("One two", 1, [{ text: "One two th", cut: true, respaced: false }])).toEqual({
    text: "One two th",
  }));

it("gives what the model wrote, or says that it may not have", () => {
  const piece = fc.constantFrom(
    "token = ",
    "secret: ",
    "abc",
    "sk-0123456789abcdefghij",
    " ",
    "\n",
    "and then some",
    "***",
    "…",
  );
  fc.assert(
    fc.property(fc.array(piece, { minLength: 1, maxLength: 10 }), fc.nat(80), (pieces, length) => {
      const text = `A ${pieces.join("")} z`;
      const heard = {
        text: text.slice(0, length + 1).trim(),
        cut: length + 1 < text.length,
        respaced: false,
      };
      const wording = chooseWording(masked(text), 1, [heard]);
      if (!heard.cut || !wording.masked) expect(wording.text).toBe(text);
    }),
    { seed: 1, numRuns: 3000 },
  );
});

it("prints no message again that only gains white space after a later one has begun", () => {
  const events = [
    { type: "assistant.delta", data: { messageId: "a", delta: "One" } },
    { type: "assistant.delta", data: { messageId: "b", delta: "Two" } },
    { type: "assistant.message", data: { messageId: "a", text: "One\n" } },
    { type: "assistant.message", data: { messageId: "b", text: "Two\n" } },
  ];
  expect(Effect.runSync(Stream.mkString(textOfEvents(Stream.fromIterable(events as never))))).toBe(
    "One\n\nTwo\n",
  );
});
