// The files of a user's message, on their way in from a page and back out to it.
import * as Effect from "effect/Effect";
import * as Encoding from "effect/Encoding";
import * as Schema from "effect/Schema";
import type { Prompt } from "../domain/Conversation.js";
import { type HttpRefusal, malformed } from "./http.js";

export interface Upload {
  readonly fileName: string;
  readonly mimeType: string;
  readonly content: Uint8Array;
}

/** A file of a stored message. `picture` is its place among that message's pictures, which can be sent again. */
export const KeptFile = Schema.Struct({
  fileName: Schema.String,
  mimeType: Schema.String,
  picture: Schema.optional(Schema.NonNegativeInt),
});
export type KeptFile = typeof KeptFile.Type;

export const keptFilesOf = ({ attachments }: Prompt): ReadonlyArray<KeptFile> => {
  let pictures = 0;
  return attachments.map((file) =>
    file.mimeType.startsWith("image/") ? { ...file, picture: pictures++ } : file,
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
  const [head, type, base64] = /^data:([^,;]{0,200})[^,]{0,200}?(;base64)?,/i.exec(url) ?? [];
  if (head === undefined) return Effect.fail(malformed("A file must be sent as a data: URL."));
  const data = url.slice(head.length);
  return base64
    ? fromBase64(fileName, mimeType || type, data)
    : Effect.try({
        try: () => upload(fileName, mimeType || type, new TextEncoder().encode(decodeURIComponent(data))),
        catch: () => malformed("A file's data: URL is not valid."),
      });
};
