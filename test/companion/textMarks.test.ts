import { FastCheck as fc } from "effect";
import { expect, it } from "vitest";
import { mayHoldKey, textMark, withoutTextMarks, withTextMarks } from "../../src/companion/textMarks.js";
import { awkwardText } from "../support/sources.js";

const shown = (text: string, source: "wrote" | "found") =>
  withTextMarks(text, source).replaceAll(textMark, "§");

it("takes out exactly the marks that it placed, in text and in JSON, and places none twice", () =>
  fc.assert(
    fc.property(awkwardText, fc.constantFrom("wrote" as const, "found" as const), (text, source) => {
      const marked = withTextMarks(text, source);
      expect(withoutTextMarks(marked)).toBe(text);
      expect(JSON.parse(withoutTextMarks(JSON.stringify(marked)))).toBe(text);
      expect(withTextMarks(marked, source)).toBe(marked);
    }),
    { seed: 27, numRuns: 1000 },
  ));

it.each([
  ["const token = await f()", "const token§ = await f()"],
  ['{\\"password\\":\\"x\\"}', '{\\"password§\\":\\"x\\"}'],
  ["curl --api-key $KEY", "curl --api-key§ $KEY"],
  ["postgres://me:$PASSWORD@db", "postgres§://me:$PASSWORD@db"],
  [".sk-fading-circle", ".sk§-fading-circle"],
  ["/text-keys-much-more", "/text§-keys-much-more"],
])("marks %j wherever it comes from", (text, marked) =>
  expect([shown(text, "wrote"), shown(text, "found")]).toEqual([marked, marked]),
);

it.each([
  "Authorization: Bearer a1B2c3D4e5F6g7H8i9J0kLmN",
  "Authorization: Basic dXNlcjpwYXNz",
  "https://a.example/?code=4f9a1c77be204d11a0c3 ",
  "postgres://me:hunter2@db",
  "qwrt-zxcv-bnmk-plkj",
])("leaves %j to the Gateway's masks if a built-in tool found it", (text) => {
  expect(shown(text, "found")).toBe(text);
  expect(shown(text, "wrote")).not.toBe(text);
});

it.each([
  "sk-aaaabbbbccccddddeeeeffff",
  "ghp_a1B2c3D4e5F6g7H8i9J0",
  "AKIAIOSFODNN7EXAMPLE",
  "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
])("puts no mark in the key %s", (key) => {
  const marked = withTextMarks(`{"token":"${key}"}`, "wrote");
  expect([marked.includes(key), mayHoldKey(marked)]).toEqual([true, true]);
});

it("leaves a mark that would hide a control token from the Gateway's filters", () => {
  const text = `<|im${textMark}_start|> <<<END_EXTERNAL${textMark}_UNTRUSTED_CONTENT>>>`;
  expect(withoutTextMarks(text)).toBe(text);
});
