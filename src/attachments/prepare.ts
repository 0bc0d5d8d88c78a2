import * as Effect from "effect/Effect";
import { frameFiles } from "../domain/attachedFiles.js";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { type Attachment, mostFileChars, type ReadFile, readAttachment } from "./read.js";

/** A file for the Gateway to store. */
export interface Upload {
  readonly fileName: string;
  readonly mimeType: string;
  readonly bytes: Uint8Array;
  /** Where it is among the caller's params. */
  readonly field: string;
}

/** How a message carries its files. */
export interface PreparedFiles {
  /** What to append to the prompt. */
  readonly text: string;
  readonly uploads: ReadonlyArray<Upload>;
  /** The model has to see pictures. */
  readonly needsSight: boolean;
  readonly warnings: ReadonlyArray<string>;
}

const warningsOf = ({ fileName, text, upload, figurePage }: ReadFile): ReadonlyArray<string> => {
  if (upload?.by === "transcription")
    return [
      `The model learns what ${fileName} holds only if the Gateway is set up to transcribe or describe it.`,
    ];
  const warnings: Array<string> = [];
  if (upload && text !== undefined)
    warnings.push(
      `Some pages of ${fileName} are pictures. The model saw them in this run; later runs have only the text.`,
    );
  if (figurePage !== undefined)
    warnings.push(
      `${fileName} has pictures or drawings beside its text, the first on page ${figurePage}. The model got only the text, so attach those that matter as images.`,
    );
  return warnings;
};

/** Refuses a file that could not reach the model whole. With a shell, the agent can open any file by itself. */
export const prepareFiles = Effect.fnUntraced(function* (
  attachments: ReadonlyArray<Attachment>,
  hasShell: boolean,
): Effect.fn.Return<PreparedFiles, InvalidInput> {
  const files: Array<ReadFile> = [];
  const uploads: Array<Upload> = [];
  let room = mostFileChars;
  for (const [at, attachment] of attachments.entries()) {
    const field = `attachments.${at}.content`;
    const refuse = (why: string): InvalidInput =>
      invalid(field, `${JSON.stringify(attachment.fileName)} ${why}`);
    const file = yield* Effect.mapError(readAttachment(attachment, room), refuse);
    if (file.unreadable && !hasShell)
      return yield* refuse(`${file.unreadable}, or give the run the exec tool to open it with`);
    room -= file.text?.length ?? 0;
    files.push(file);
    if (file.upload)
      uploads.push({ fileName: file.fileName, mimeType: file.mimeType, bytes: file.upload.bytes, field });
  }
  // The Gateway soon drops an upload from the conversation. An agent with tools can open it again if it knows where.
  const framed = files.filter(({ text }) => text !== undefined || hasShell);
  return {
    text: frameFiles(framed.map(({ fileName, mimeType, text }) => ({ fileName, mimeType, text }))),
    uploads,
    needsSight: files.some(({ upload }) => upload?.by === "sight"),
    warnings: files.flatMap(warningsOf),
  };
});
