// The files of a user's message, on their way in from a page and back out to it.

import * as Effect from "effect/Effect";
import * as Encoding from "effect/Encoding";
import * as Schema from "effect/Schema";
import type { AttachedFile } from "../domain/attachedFiles.js";
import type { Prompt } from "../domain/Conversation.js";
import type { Attachment } from "../runs/start/params.js";
import type { Pictures } from "../sessions/cut.js";
import { HttpRefusal, malformed } from "./http.js";

export interface Upload {
  readonly fileName: string;
  readonly mimeType: string;
  readonly content: Uint8Array;
}

/** A file of a stored message. `picture` is its place among that message's pictures. */
export const KeptFile = Schema.Struct({
  fileName: Schema.String,
  mimeType: Schema.String,
  picture: Schema.optional(Schema.NonNegativeInt),
});
export type KeptFile = typeof KeptFile.Type;

export const keptFilesOf = ({ attachments }: Prompt): ReadonlyArray<KeptFile> => {
  let pictures = 0;
  return attachments.map((file) =>
    /^image\/(?!svg)/.test(file.mimeType) ? { ...file, picture: pictures++ } : file,
  );
};

const upload = (fileName: string | undefined, mimeType: string | undefined, content: Uint8Array): Upload => ({
  fileName: fileName?.trim() || "file",
  mimeType: mimeType?.trim() || "application/octet-stream",
  content,
});

export const fromBase64 = (
  fileName: string | undefined,
  mimeType: string | undefined,
  data: string,
): Effect.Effect<Upload, HttpRefusal> =>
  Effect.mapBoth(Encoding.decodeBase64(data.trim()), {
    onFailure: () => malformed("A file's data is not valid base64."),
    onSuccess: (content) => upload(fileName, mimeType, content),
  });

export const fromDataUrl = (
  fileName: string | undefined,
  mimeType: string | undefined,
  url: string,
): Effect.Effect<Upload, HttpRefusal> => {
  const [head, type, parameters = ""] = /^data:([^,;]{0,200})([^,]{0,200}),/i.exec(url) ?? [];
  if (head === undefined) return Effect.fail(malformed("A file must be sent as a data: URL."));
  const data = url.slice(head.length);
  const named = mimeType || type;
  const charset = named && !named.includes(";") ? (/;charset=[^;]+/i.exec(parameters)?.[0] ?? "") : "";
  return /;base64$/i.test(parameters)
    ? fromBase64(fileName, named && named + charset, data)
    : Effect.try({
        try: () => upload(fileName, named, new TextEncoder().encode(decodeURIComponent(data))),
        catch: () => malformed("A file's data: URL is not valid."),
      });
};

const attachAgain = ({ fileName }: KeptFile): HttpRefusal =>
  new HttpRefusal({
    status: 409,
    message: `The server cannot send ${fileName} a second time. Attach it again.`,
  });

/** Those of a message's kept files that are no pictures. `stored` are the files whose text the message holds. */
export const keptTexts = (
  kept: ReadonlyArray<KeptFile>,
  stored: ReadonlyArray<AttachedFile>,
): Effect.Effect<ReadonlyArray<Attachment>, HttpRefusal> => {
  const unused = [...stored];
  return Effect.forEach(
    kept.filter(({ picture }) => picture === undefined),
    (file) => {
      const at = unused.findIndex(({ fileName }) => fileName === file.fileName);
      const [found] = at < 0 ? [] : unused.splice(at, 1);
      return found?.text
        ? Effect.succeed({ fileName: found.fileName, mimeType: found.mimeType, content: found.text })
        : attachAgain(file);
    },
  );
};

/** A message's kept pictures, out of those that rewinding it gave back. */
export const keptPictures = (
  kept: ReadonlyArray<KeptFile>,
  pictures: Pictures,
): Effect.Effect<ReadonlyArray<Upload>, HttpRefusal> =>
  Effect.forEach(
    kept.filter(({ picture }) => picture !== undefined),
    (file) => {
      const found = pictures[file.picture as number];
      return found ? fromBase64(file.fileName, found.mimeType, found.data) : attachAgain(file);
    },
  );
