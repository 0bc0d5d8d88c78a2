// What a chat needs to know later, and on other servers, that a transcript does not say. The companion keeps these notes
// beside those of `runs/record/notes.ts`. They hold ids and digests, and none of a user's words. This is version 1.
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as Schema from "effect/Schema";
import type { GatewayError } from "../domain/errors.js";
import type { RunRef } from "../domain/RunResult.js";
import { callCompanion } from "../resources/companion.js";
import { readKept } from "../runs/reading.js";
import { notesOf } from "../runs/record/notes.js";
import type { SessionHost } from "../sessions/create.js";

const MessageNote = Schema.Struct({
  v: Schema.Literal(1),
  /** The page's own id for the message. */
  id: Schema.String,
  /** Digests of its text, and of its files if it has any. */
  text: Schema.String,
  files: Schema.optional(Schema.String),
  /** It had only files, so their names were sent in place of a text. */
  wordless: Schema.optional(Schema.Boolean),
  /** The run that answered it before, if it was edited or answered anew. */
  replaces: Schema.optional(Schema.String),
  /** The page's id for the request that brought it. */
  request: Schema.optional(Schema.String),
  /** The names of the run's tools that run in the page. */
  pageTools: Schema.optional(Schema.Array(Schema.String)),
});
export type MessageNote = typeof MessageNote.Type;
const decodeMessage = Schema.decodeUnknownOption(Schema.parseJson(MessageNote));
const messageSuffix = ":message";
const askedKey = (runId: string, callId: string): string => `${runId}:asked:${callId}`;

/** One reading of a session's notes. Without the companion there are none. */
export class ChatNotes {
  constructor(private readonly kept: Readonly<Record<string, string>>) {}

  static readonly read = (host: SessionHost, sessionKey: string): Effect.Effect<ChatNotes, GatewayError> =>
    Effect.map(readKept(host, sessionKey, "session.read"), ({ endings }) => new ChatNotes(endings));

  message(runId: string): MessageNote | undefined {
    return Option.getOrUndefined(decodeMessage(this.kept[runId + messageSuffix]));
  }

  /** The id under which a page shows the message that began a run. */
  messageId(runId: string): string {
    return this.message(runId)?.id ?? `${runId}:user`;
  }

  /** The runs that were meant to answer a message, newest first. Some may have been rewound, or never sent. */
  runsOf(messageId: string): ReadonlyArray<string> {
    const noted = Object.keys(this.kept)
      .flatMap((key) => (key.endsWith(messageSuffix) ? [key.slice(0, -messageSuffix.length)] : []))
      .filter((runId) => this.message(runId)?.id === messageId);
    return [...noted.reverse(), ...(/^(.+):user$/.exec(messageId)?.slice(1) ?? [])];
  }

  /** The id of the approval or question that a page was shown for this call. */
  requestOf(runId: string, callId: string): string | undefined {
    return this.kept[askedKey(runId, callId)];
  }

  hasEnding(runId: string): boolean {
    return notesOf(runId, this.kept, undefined).ending !== undefined;
  }

  wasRewound(runId: string): boolean {
    return notesOf(runId, this.kept, undefined).rewound === true;
  }
}

/** Gives whether the note was stored. */
const write = (
  { connection, capabilities }: SessionHost,
  sessionKey: string,
  key: string,
  text: string,
): Effect.Effect<boolean, GatewayError> =>
  Effect.flatMap(capabilities("agent.run"), ({ companion }) =>
    companion
      ? Effect.as(
          callCompanion(connection, "record", { sessionKey, runId: key, ending: text }, "agent.run"),
          true,
        )
      : Effect.succeed(false),
  );

export const noteMessage = (
  host: SessionHost,
  { runId, sessionKey }: RunRef,
  note: MessageNote,
): Effect.Effect<boolean, GatewayError> =>
  write(host, sessionKey, runId + messageSuffix, JSON.stringify(note));

export const noteAsked = (
  host: SessionHost,
  { runId, sessionKey }: RunRef,
  callId: string,
  requestId: string,
): Effect.Effect<boolean, GatewayError> => write(host, sessionKey, askedKey(runId, callId), requestId);
