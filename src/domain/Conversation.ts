import type { Transcript } from "./Transcript.js";

/** What a person sent. */
export interface Prompt {
  readonly text: string;
  /** The text is the Gateway's stored copy, and may be masked. */
  readonly masked?: true | undefined;
  readonly attachments: ReadonlyArray<{ readonly fileName: string; readonly mimeType: string }>;
  /** Milliseconds since the epoch. */
  readonly sentAt: number;
}

/** One prompt, and what the agent has said and done for it so far. */
export interface Exchange extends Transcript {
  readonly runId: string;
  readonly prompt: Prompt;
}

/** A part of a conversation. */
export interface HistoryPage {
  /** Newest first. The first page begins with those that are queued or going. */
  readonly exchanges: ReadonlyArray<Exchange>;
  /** The `before` of the next page, if there is one. */
  readonly next?: string | undefined;
}

/** Which part of a conversation to read. */
export interface HistoryOptions {
  readonly before?: string | undefined;
  /** How many exchanges. The default is 20, and the most is 200. */
  readonly limit?: number | undefined;
}
