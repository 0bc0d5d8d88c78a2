// Decides how one attachment can reach the model whole, or why it cannot.
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import * as Encoding from "effect/Encoding";
import { readPdf } from "./pdf.js";

/** A file that goes to the model with the prompt. */
export interface Attachment {
  readonly fileName: string;
  /** Text is read as UTF-8, unless this names its encoding, as in `text/csv; charset=windows-1252`. */
  readonly mimeType: string;
  /** The file's bytes, its text, or a base64 `data:` URL. */
  readonly content: Uint8Array | string;
}

/** An attachment that is ready to send. */
export interface ReadFile {
  readonly fileName: string;
  /** In lower case, and without parameters. */
  readonly mimeType: string;
  /** What the message itself holds of it. */
  readonly text?: string;
  /** What the Gateway is given to store, and how the model gets to that. */
  readonly upload?: { readonly bytes: Uint8Array; readonly by: "sight" | "tools" | "transcription" };
  /** For a PDF, the first page whose figures the model does not see. */
  readonly figurePage?: number | undefined;
  /** Set for a file that only tools can open: why the model cannot read it by itself, and what to do. */
  readonly unreadable?: string;
}

/** The most text that the files of one message may have. */
export const mostFileChars = 1_000_000;
/** The Gateway draws no page of a PDF past this one. */
const lastDrawnPage = 20;

const textType = /^text\/|^application\/(json|javascript|xml|(x-)?yaml|x-ndjson)$|\+(json|xml)$/;
/** Windows gives a CSV file the type of an Excel workbook, so the name counts too. */
const textName = /\.(csv|tsv|txt|md|json|jsonl|xml|ya?ml|html?|log)$/i;
/** Text in UTF-16 that is read as UTF-8 has the first, and has the second if its bytes are read in the wrong order. */
const wrongEncoding = /[\0\ufffe]/;
/** The control characters before the tab, which no text has. */
const binary = /[\0-\cH]/;

const charsetOf = (type: string): string | undefined => /;\s*charset\s*=\s*"?([^\s";]+)/i.exec(type)?.[1];
const isPdf = (bytes: Uint8Array): boolean => String.fromCharCode(...bytes.subarray(0, 5)) === "%PDF-";

/** Gives nothing for bytes that are not text in that encoding. */
const decode = (bytes: Uint8Array, charset: string): Either.Either<string | undefined, string> =>
  Either.map(
    Either.try({
      try: () => new TextDecoder(charset, { fatal: true }),
      catch: () => `names the unknown encoding "${charset}"`,
    }),
    // Without `stream`, some versions of Node read Windows-1252 as Latin-1, which has no euro sign.
    (decoder) =>
      Either.getOrUndefined(Either.try(() => decoder.decode(bytes, { stream: true }) + decoder.decode())),
  );

const notText = (charset: string): string =>
  `is not valid ${charset} text. Save it as UTF-8 (in Excel, "CSV UTF-8"), or name its encoding in its type, as in "text/csv; charset=windows-1252" or "charset=utf-16"`;

/** Fails with the rest of a sentence that begins with the file's name. `room` is how much text may still be added. */
export const readAttachment = Effect.fnUntraced(function* (
  { fileName, mimeType: type, content }: Attachment,
  room: number,
): Effect.fn.Return<ReadFile, string> {
  const mimeType = (type.split(";")[0] ?? "").replace(/\s/g, "").toLowerCase();
  const file = { fileName, mimeType };
  const isImage = /^image\/(?!svg)/.test(mimeType);
  const header = typeof content === "string" ? /^\s*data:[^,]{0,200};base64,/i.exec(content)?.[0] : undefined;
  // The Gateway would drop it without a word.
  if (isImage && typeof content === "string" && header === undefined)
    return yield* Effect.fail("is an image, so give it as bytes or as a base64 data: URL");
  const isString = typeof content === "string" && header === undefined;
  const bytes =
    typeof content !== "string"
      ? content
      : header === undefined
        ? new TextEncoder().encode(content)
        : yield* Effect.mapError(
            Encoding.decodeBase64(content.slice(header.length).trim()),
            () => "has a data: URL that is not valid base64",
          );
  if (bytes.length === 0) return yield* Effect.fail("is empty");
  if (isImage) return { ...file, upload: { bytes, by: "sight" } };

  const forTools = (unreadable: string): ReadFile => ({
    ...file,
    upload: { bytes, by: "tools" },
    unreadable,
  });
  const tooLong = `has more text than the ${mostFileChars} characters that a message's files may have. Attach a part of it`;
  if (isPdf(bytes) || (mimeType === "application/pdf" && !isString)) {
    const { text, scans, figurePage } = yield* readPdf(bytes, room);
    const unseen = scans.find((page) => page > lastDrawnPage);
    if (text.length > room) return forTools(tooLong);
    if (unseen !== undefined)
      return forTools(
        `has a picture in place of text on page ${unseen}, and the model sees such pages only up to page ${lastDrawnPage}. Split the file`,
      );
    return { ...file, text, figurePage, ...(scans.length > 0 && { upload: { bytes, by: "sight" } }) };
  }

  const named = isString ? "UTF-8" : (charsetOf(type) ?? charsetOf(header ?? ""));
  const text = yield* decode(bytes, named ?? "UTF-8");
  if (textType.test(mimeType) || textName.test(fileName)) {
    if (text === undefined || wrongEncoding.test(text)) return yield* Effect.fail(notText(named ?? "UTF-8"));
  } else if (text === undefined || binary.test(text))
    return /^(audio|video)\//.test(mimeType)
      ? { ...file, upload: { bytes, by: "transcription" } }
      : forTools("is not text, a PDF or an image. Save it as one of those");
  // The Gateway changes the line ends of every message in this way.
  return text.length > room ? forTools(tooLong) : { ...file, text: text.replace(/\r\n?/g, "\n") };
});
