// What a transcript cannot say of a run, in the form in which it is stored. This is version 1 of that format.

import { sha256 } from "@noble/hashes/sha2";
import { bytesToHex } from "@noble/hashes/utils";
import * as Option from "effect/Option";
import * as Record from "effect/Record";
import * as Schema from "effect/Schema";
import { mostEndingChars } from "../../companion/protocol.js";
import { SDKError, Usage } from "../../domain/RunResult.js";
import { TaskSummary } from "../../domain/Task.js";

const Instant = Schema.optional(Schema.Union(Schema.Number, Schema.String));

/** Says that the starter has rules of its own, such as limits or an output schema, and will note the ending. */
const Rules = Schema.Struct({ v: Schema.Literal(1), waitForCommands: Schema.optional(Schema.Number) });

const NotedEnding = Schema.Struct({
  v: Schema.Literal(1),
  status: Schema.Literal("completed", "failed", "cancelled", "timed_out"),
  /** Its `retryable` says only whether the cause may pass. Side effects are weighed when the note is read. */
  error: Schema.optional(SDKError),
  startedAt: Instant,
  endedAt: Instant,
  /** These two count the sub-agents, whose sessions the Gateway deletes after a while. */
  usage: Schema.optional(Usage),
  sideEffects: Schema.Literal("none", "possible"),
  /** A sub-agent has denials, so its session is worth reading. */
  childDenials: Schema.optional(Schema.Boolean),
  /** The turns that the Gateway began for the run, by `keyOf`. Any later one is not the run's. */
  continuations: Schema.optional(Schema.Array(Schema.String)),
  /** How its sub-agents and commands stood at its end, by the `shortId` of their run ids. */
  tasks: Schema.optional(
    Schema.Record({
      key: Schema.String,
      value: Schema.Struct({
        ...TaskSummary.fields,
        id: Schema.optionalWith(Schema.String, { exact: true }),
      }),
    }),
  ),
  /** The stored answer is as the model wrote it, although it looks masked. */
  verbatim: Schema.optional(Schema.Boolean),
});
export type NotedEnding = typeof NotedEnding.Type;

export interface RunNotes {
  readonly rules?: typeof Rules.Type | undefined;
  readonly ending?: NotedEnding | undefined;
  /** The run has been taken out of its session, or is about to be. */
  readonly rewound?: boolean | undefined;
}

const decodeRules = Schema.decodeUnknownOption(Schema.parseJson(Rules));
const decodeEnding = Schema.decodeUnknownOption(Schema.parseJson(NotedEnding));
const rewoundNote = { rewound: 1 };
const labelPrefix = "App runs: ";
const mostLabelChars = 512;
const decodeLabel = Schema.decodeUnknownOption(
  Schema.parseJson(Schema.Record({ key: Schema.String, value: Schema.Object })),
);

/** The companion keeps one text under each key. */
export const companionKey = (runId: string, { ending, rewound }: RunNotes): string =>
  ending ? runId : `${runId}:${rewound ? "rewound" : "rules"}`;

/** Shortens an id, because a note has little room. */
export const shortId = (id: string): string => bytesToHex(sha256(id).subarray(0, 4));

const labelKey = (runId: string): string => `r${runId.slice(-8)}`;

const inLabel = (label: string | null | undefined): Readonly<Record<string, object>> =>
  label?.startsWith(labelPrefix)
    ? Option.getOrElse(decodeLabel(label.slice(labelPrefix.length)), () => ({}))
    : {};

/** A run's notes, from what the companion keeps for its session and from that session's label. */
export const notesOf = (
  runId: string,
  kept: Readonly<Record<string, string>>,
  label: string | null | undefined,
): RunNotes => {
  const labelled = JSON.stringify(inLabel(label)[labelKey(runId)]);
  const [rules, ending] = [kept[companionKey(runId, {})] ?? labelled, kept[runId] ?? labelled];
  return {
    rules: rules ? Option.getOrUndefined(decodeRules(rules)) : undefined,
    ending: ending ? Option.getOrUndefined(decodeEnding(ending)) : undefined,
    ...((kept[companionKey(runId, { rewound: true })] ?? labelled) === JSON.stringify(rewoundNote) && {
      rewound: true,
    }),
  };
};

/** The fullest form of a note that fits. Details are dropped first, and the fields that decide the result last. */
const fitting = ({ rules, ending, rewound }: RunNotes, mostChars: number): object => {
  if (rewound) return rewoundNote;
  if (ending === undefined) return { ...rules };
  const tasks = ending.tasks && Record.map(ending.tasks, ({ status }) => ({ status }));
  const { error, continuations } = ending;
  const shortened = (chars: number, turns: number): object => ({
    ...ending,
    tasks: undefined,
    error: error && { ...error, message: error.message.slice(0, chars) },
    continuations: continuations?.slice(0, turns),
  });
  const forms = [
    ending,
    { ...ending, tasks },
    shortened(Infinity, Infinity),
    shortened(100, 12),
    shortened(40, 4),
  ];
  return forms.find((form) => JSON.stringify(form).length <= mostChars) ?? shortened(0, 4);
};

export const forCompanion = (notes: RunNotes): string => JSON.stringify(fitting(notes, mostEndingChars));

/** A label with a run's note, and as many of the earlier ones as still fit. Somebody else's label is left alone. */
export const labelWith = (
  label: string | null | undefined,
  runId: string,
  notes: RunNotes,
): string | undefined => {
  if (label && !label.startsWith(labelPrefix)) return undefined;
  const key = labelKey(runId);
  const entries = Object.entries(inLabel(label)).filter(([other]) => other !== key);
  entries.push([key, fitting(notes, mostLabelChars - labelPrefix.length - key.length - 5)]);
  return entries
    .map((_, from) => labelPrefix + JSON.stringify(Object.fromEntries(entries.slice(from))))
    .find(({ length }) => length <= mostLabelChars);
};
