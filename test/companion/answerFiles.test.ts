import { readdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { AnswerFiles } from "../../src/companion/answerFiles.js";
import { checkParams } from "../../src/companion/checkParams.js";
import { storageKey } from "../../src/generation/params.js";
import { tempDir } from "../support/tempDir.js";

it("finds an answer that version 1 stored, by its key and its request", async () => {
  const files = new AnswerFiles(fileURLToPath(new URL("../fixtures/answers-v1", import.meta.url)));
  const { id, digest } = storageKey(
    { idempotencyKey: "ticket 1", input: "Hello", instructions: "Be brief." },
    0,
  )!;
  expect(await files.read(id)).toMatchObject({ digest, text: "ok", usage: { input: 100, output: 1 } });
});

it("keeps an answer for 30 days", async () => {
  const stateDir = tempDir();
  const [files, folder] = [new AnswerFiles(stateDir), join(stateDir, "openclaw-sdk/answers")];
  const now = Date.now();
  await files.prune(now);
  for (const days of [29, 31]) {
    await files.write(`${days}`, { version: 1, digest: "", text: "", model: "", usage: {} });
    const then = new Date(now - days * 86_400_000);
    utimesSync(join(folder, `${days}.json`), then, then);
  }
  await files.prune(now);
  expect(readdirSync(folder)).toEqual(["29.json"]);
});

it("takes no id that is a path", () => {
  expect(() => checkParams("discardAnswers", { ids: ["../sessions/a"] })).toThrow("ids");
});
