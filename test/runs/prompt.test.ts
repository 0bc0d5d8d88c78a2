import { FastCheck as fc } from "effect";
import { expect, it } from "vitest";
import { mark, stripMarks } from "../../src/domain/marks.js";
import { exactCopies } from "../../src/runs/start/exactCopy.js";
import { markPrompt } from "../../src/runs/start/prompt.js";
import { isSamePrompt } from "../../src/runs/start/samePrompt.js";

const vocabulary = {
  commands: new Set(["new", "reset"]),
  skills: new Set(["deploy"]),
  aliases: ["opus", "gpt-5.5"],
};

it.each([
  "/new",
  " /RESET now",
  "Please /think high about it",
  "!ls",
  "Stop!",
  "Use $deploy",
  "/\u0001new",
  "/reset,",
  "/new)",
  "/status\\nplease",
  "see /Opus for details",
  "or /gpt-5.5",
])("marks %j", (prompt) => expect(markPrompt(prompt, vocabulary)).toContain(mark));

it.each([
  "/usr/bin/env is a path",
  "Open src/new and /etc/status.conf",
  "a != b!",
  "echo $HOME $path",
  "Stop the loop at ten",
  "a /new idea",
])("leaves %j alone", (prompt) => expect(markPrompt(prompt, vocabulary)).toBe(prompt));

it("gives any prompt back when its marks are stripped", () => {
  const piece = fc.constantFrom(
    "/",
    "!",
    "$",
    " ",
    "\n",
    ":",
    "[a]",
    "@b",
    "new",
    "think",
    "deploy",
    "stop",
    "é",
  );
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 8 }), (pieces) => {
      const marked = markPrompt(pieces.join(""), vocabulary);
      expect(stripMarks(marked)).toBe(pieces.join(""));
      expect(isSamePrompt(marked, pieces.join(""))).toBe(true);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

it.each([
  ["hello", "[Tue 2026-01-06 08:00 UTC] hello", true],
  ["const token = *** f()", "const token = await f()", true],
  ["Sum it\n\nMake your last message one JSON value that fits this JSON Schema:\n{}", "Sum it", true],
  ["[a] hello", "[b] hello", false],
  ["hello", "hello there", false],
  ["const token = *** f()", "const token = await g()", false],
])("takes the stored %j for %j: %s", (stored, input, same) => expect(isSamePrompt(stored, input)).toBe(same));

it("copies only the parts of a long prompt that need it, in whole lines", () => {
  const filler = "A plain line of prose.\n".repeat(6000);
  const copies = exactCopies(`${filler}const token = await f()\n${filler}`, "0");
  expect(copies.map(({ fileName }) => fileName)).toEqual(["exact-0-3.txt"]);
  expect(copies[0]!.content.length).toBeLessThan(60_000);
  expect(new Set(copies[0]!.content.split("\n").slice(1, -2))).toEqual(
    new Set(["A plain line of prose.", "const token = await f()"]),
  );
});

it.each([
  "Name the key points: be brief.",
  "Fix the failing test in src/auth/session.ts, then run npm test.",
])("makes no copy of %j", (prompt) => expect(exactCopies(prompt, "0")).toEqual([]));
