import { FastCheck as fc } from "effect";
import { expect, it } from "vitest";
import { mark, stripMarks } from "../../src/domain/marks.js";
import { isSamePrompt, markPrompt } from "../../src/runs/prompt.js";

const vocabulary = { commands: new Set(["new", "reset"]), skills: new Set(["deploy"]) };

it.each(["/new", " /RESET now", "Please /think high about it", "!ls", "Stop!", "Use $deploy", "/\u0001new"])(
  "marks %j",
  (prompt) => expect(markPrompt(prompt, vocabulary)).toContain(mark),
);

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
