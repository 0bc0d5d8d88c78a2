import * as Schema from "effect/Schema";

/** An id that a page chose, or gives back. */
export const ClientId = Schema.String.pipe(
  Schema.maxLength(256),
  Schema.pattern(/^[^\p{Cc}]*[^\s\p{Cc}][^\p{Cc}]*$/u),
);

export const isAnswers = Schema.is(
  Schema.Record({ key: Schema.String, value: Schema.Union(Schema.String, Schema.Array(Schema.String)) }),
);
