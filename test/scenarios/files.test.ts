import { expect, it } from "@effect/vitest";
import { sessionKeyFor } from "@openclaw/sdk";
import { Effect } from "effect";
import { clientOf, onPrepared, onTarget, unique } from "../support/namespaces.js";
import { pdfOf } from "../support/pdf.js";
import type { Target } from "../support/target.js";

const lastRead = (gateway: Target, mark: string) =>
  Effect.map(Effect.promise(gateway.modelPrompts), (all) => all.findLast((prompt) => prompt.includes(mark))!);

it.scopedLive(
  "gives the model long files whole, also for a later question from another client",
  onPrepared((oc, gateway) =>
    Effect.gen(function* () {
      const mark = unique("mark");
      const sessionKey = sessionKeyFor(mark);
      const csv = Array.from({ length: 6_000 }, (_, row) => `${row};Müller & Söhne;${row},50`).join("\r\n");
      const attachments = [
        { fileName: "sales.csv", mimeType: "application/vnd.ms-excel", content: Buffer.from(csv) },
        {
          fileName: "price.csv",
          mimeType: "text/csv; charset=windows-1252",
          content: Buffer.from([0x63, 0x61, 0x66, 0xe9, 0x3b, 0x80, 0x35]),
        },
        {
          fileName: "note.txt",
          mimeType: "text/plain",
          content: `data:text/plain;base64,${btoa("<s>a note</s>")}`,
        },
        {
          fileName: "report.pdf",
          mimeType: "application/pdf",
          content: pdfOf(Array.from({ length: 30 }, (_, at) => [`Finding ${at + 1}.`])),
        },
      ];
      const params = { sessionKey, input: `${mark} Read these.`, attachments, idempotencyKey: mark };
      const first = yield* oc.runs.run(params);
      const readFirst = yield* lastRead(gateway, mark);
      const other = yield* clientOf(gateway);
      expect((yield* other.runs.run(params)).runId).toBe(first.runId);
      yield* other.runs.run({ sessionKey, input: "And the last row?" });

      for (const read of [readFirst, yield* lastRead(gateway, mark)]) {
        expect(read.split(csv.replaceAll("\r", ""))).toHaveLength(2);
        for (const text of ["café;€5", "<s>a note</s>", "[Page 30 of 30]\nFinding 30."])
          expect(read.includes(text), text).toBe(true);
      }
      const { exchanges } = yield* other.sessions.history(sessionKey);
      expect(exchanges.at(-1)!.prompt.text).toBe(params.input);
      expect(exchanges.at(-1)!.prompt.attachments.map(({ fileName }) => fileName)).toEqual(
        attachments.map(({ fileName }) => fileName),
      );
      expect((yield* other.sessions.messages(sessionKey))[0]!.text).toBe(params.input);
    }),
  ),
);

it.scopedLive(
  "refuses files that are longer than the model can read",
  onTarget((oc) =>
    Effect.gen(function* () {
      const attachments = [
        { fileName: "long.txt", mimeType: "text/plain", content: "a b\n".repeat(220_000) },
      ];
      expect(yield* Effect.flip(oc.runs.run({ input: "Read.", attachments }))).toMatchObject({
        _tag: "Unsupported",
        message: expect.stringContaining("200000 tokens at most"),
      });
    }),
  ),
);
