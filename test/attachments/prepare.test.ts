import { Effect, FastCheck as fc } from "effect";
import { expect, it } from "vitest";
import { prepareFiles } from "../../src/attachments/prepare.js";
import type { Attachment } from "../../src/attachments/read.js";
import { frameFiles, splitFiles } from "../../src/domain/attachedFiles.js";
import { pdfOf } from "../support/pdf.js";

const file = (fileName: string, mimeType: string, content: Attachment["content"]) => ({
  fileName,
  mimeType,
  content,
});
const prepare = (one: Attachment, hasShell = false) => Effect.runPromise(prepareFiles([one], hasShell));
const docx = "application/vnd.openxmlformats-officedocument.wordprocessingml.document";
const zip = Buffer.from("PK\x03\x04\0\0");
const page = ["Words."];

it.each([
  [file("a.csv", "text/csv", Buffer.from("\ufeffé;€")), "é;€"],
  [file("a.csv", 'Text/CSV; Charset="UTF-16"', Buffer.from("\ufeffé\t€", "utf16le")), "é\t€"],
  [file("a.csv", "text/csv", "data:text/csv;charset=windows-1252;base64,6TuA"), "é;€"],
  [file("a.csv", "text/csv; charset=windows-1252", "é;€"), "é;€"],
  [file("a.ts", "video/mp2t", Buffer.from("let a;\n")), "let a;\n"],
  [file("Makefile", "application/octet-stream", Buffer.from("all:\n\tcc")), "all:\n\tcc"],
  [file("a.svg", "image/svg+xml", "<svg/>"), "<svg/>"],
  [file("a", "application/octet-stream", pdfOf([page, []])), "[Page 1 of 2]\nWords.\n\n[Page 2 of 2]\n"],
])("puts the text of file %# in the message", async (one, text) => {
  const prepared = await prepare(one);
  expect(splitFiles(prepared.text).files).toMatchObject([{ fileName: one.fileName, text }]);
  expect(prepared).toMatchObject({ uploads: [], warnings: [] });
});

it.each([
  [file("a.csv", "application/vnd.ms-excel", Buffer.from("café", "latin1")), "is not valid UTF-8 text"],
  [file("a.txt", "text/plain", Buffer.from("plain", "utf16le")), "is not valid UTF-8 text"],
  [
    file("a.txt", "text/plain;charset=utf-16", Buffer.from("\ufeffa", "utf16le").swap16()),
    "is not valid utf-16 text",
  ],
  [file("a.txt", "text/plain;charset=klingon", Buffer.from("a")), 'names the unknown encoding "klingon"'],
  [file("a.txt", "text/plain", ""), "is empty"],
  [file("a.txt", "text/plain", "a".repeat(1_000_001)), "has more text than the 1000000 characters"],
  [file("a.docx", docx, zip), "is not text, a PDF or an image"],
  [file("a.pdf", "application/pdf", zip), "cannot be read as a PDF"],
  [
    file("a.pdf", "application/pdf", pdfOf([...Array(20).fill(page), "scan"])),
    "has a picture in place of text on page 21",
  ],
])("refuses file %# by its name", async (one, why) => {
  const { message } = await Effect.runPromise(Effect.flip(prepareFiles([one], false)));
  expect(message).toContain(`"${one.fileName}" ${why}`);
});

it("uploads what only a shell can open, and says in the message where it is", async () => {
  const { text, uploads } = await prepare(file("a.docx", docx, zip), true);
  expect(text).toContain("media/inbound/");
  expect(uploads).toMatchObject([{ fileName: "a.docx", bytes: zip }]);
});

it("has the Gateway draw a scanned page, and warns that it does not stay", async () => {
  const scanned = pdfOf([page, "scan"]);
  expect(await prepare(file("a.pdf", "application/pdf", scanned))).toMatchObject({
    needsSight: true,
    uploads: [{ bytes: scanned }],
    warnings: [expect.stringContaining("later runs have only the text")],
  });
});

it.each([
  [
    "picture",
    [expect.stringContaining("a.pdf has pictures or drawings beside its text, the first on page 1")],
  ],
  ["chart", [expect.stringContaining("The model got only the text")]],
  ["rule", []],
] as const)("says whether the model misses the %s on a page of text", async (figure, warnings) => {
  const prose = Array(10).fill("A line of some thirty characters.");
  const prepared = await prepare(file("a.pdf", "application/pdf", pdfOf([prose, prose], figure)));
  expect(prepared).toMatchObject({ uploads: [], warnings });
});

it("takes a message apart again, whatever its files hold", () => {
  const frame = frameFiles([{ fileName: "a", mimeType: "text/plain", text: "a" }]);
  const text = fc
    .array(fc.oneof(fc.fullUnicodeString(), fc.constantFrom("\n", frame)))
    .map((all) => all.join(""));
  const files = fc.array(fc.record({ fileName: text, mimeType: fc.constant("text/csv"), text }), {
    minLength: 1,
  });
  fc.assert(
    fc.property(text, files, (text, files) => {
      expect(splitFiles(text + frameFiles(files))).toEqual({ text, files });
    }),
    { seed: 1 },
  );
});
