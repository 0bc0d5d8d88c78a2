// The types of `models.generate`: what the SDK asks for, what it gets, and what the companion needs of its Gateway.

/** How long an answer is kept under its key. */
export const keptAnswerMs = 30 * 86_400_000;

/** One call of a model, with no tools and no session. */
export interface ModelRequest {
  readonly agentId: string;
  readonly model?: string | undefined;
  readonly instructions?: string | undefined;
  readonly input: string;
  /** The model's earlier answers, each with what it was told to correct. */
  readonly repairs: ReadonlyArray<{ readonly answer: string; readonly reply: string }>;
  readonly temperature?: number | undefined;
  readonly maxOutputTokens?: number | undefined;
}

export interface GenerateParams extends ModelRequest {
  /** New for each call, so that a request which is sent again after a reconnect is known as the same. */
  readonly caller: string;
  readonly timeoutMs: number;
  /** Calls with the same `id` share one answer. `digest` tells a repeat from another request under the same key. */
  readonly key?: { readonly id: string; readonly digest: string } | undefined;
}

/** What a model call used. `input` leaves out the cached tokens. */
export interface ModelUsage {
  readonly input?: number | undefined;
  readonly output?: number | undefined;
  readonly cacheRead?: number | undefined;
  readonly cacheWrite?: number | undefined;
  readonly costUsd?: number | undefined;
}

export interface Answer {
  readonly text: string;
  /** As `provider/id`. */
  readonly model: string;
  readonly usage: ModelUsage;
}

/** How a call ended. The first four reached the model, and may have cost something. */
export type ModelOutcome =
  | (Answer & { readonly status: "answered" | "truncated" | "empty" | "failed" })
  | { readonly status: "unknown-model" | "forbidden" | "unavailable"; readonly reason: string }
  | { readonly status: "timed-out" | "stopped" | "other-request" };

export interface GenerateReply {
  readonly outcome: ModelOutcome;
  /** Of all the calls that share an answer, one is told that it paid for it. */
  readonly paid: boolean;
}

/** An answer as it is stored. The prompt is not stored. */
export interface KeptAnswer extends Answer {
  readonly version: 1;
  readonly digest: string;
}

export interface ModelHost {
  readonly complete: (request: ModelRequest, signal: AbortSignal) => Promise<ModelOutcome>;
  readonly answers: {
    readonly read: (id: string) => Promise<KeptAnswer | undefined>;
    readonly write: (id: string, answer: KeptAnswer) => Promise<void>;
    readonly remove: (id: string) => Promise<void>;
  };
}

/** The conversation that the model reads. */
export const messagesOf = ({
  input,
  repairs,
}: ModelRequest): Array<{ readonly role: "user" | "assistant"; readonly content: string }> => [
  { role: "user", content: input },
  ...repairs.flatMap(({ answer, reply }) => [
    { role: "assistant" as const, content: answer },
    { role: "user" as const, content: reply },
  ]),
];
