import * as LegacyFormatter from "@effect/schema/ArrayFormatter";
import * as LegacyJsonSchema from "@effect/schema/JSONSchema";
import type * as LegacyParseResult from "@effect/schema/ParseResult";
import * as Legacy from "@effect/schema/Schema";
import * as Arr from "effect/Array";
import * as Effect from "effect/Effect";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import type * as SchemaAST from "effect/SchemaAST";

type LegacyParser<A> = (
  input: unknown,
  options: SchemaAST.ParseOptions,
) => Effect.Effect<A, LegacyParseResult.ParseError>;

/** Runs the old parser, and restates its issues with their paths. */
const through =
  <A>(parse: LegacyParser<A>) =>
  (
    input: unknown,
    options: SchemaAST.ParseOptions,
    ast: SchemaAST.AST,
  ): Effect.Effect<A, ParseResult.ParseIssue> =>
    Effect.catchAll(parse(input, options), (error) =>
      Effect.flatMap(LegacyFormatter.formatError(error), (found) => {
        const issues = found.map(({ path, message }) => {
          const issue = new ParseResult.Type(ast, input, message);
          return Arr.isNonEmptyReadonlyArray(path) ? new ParseResult.Pointer(path, input, issue) : issue;
        });
        return ParseResult.fail(
          Arr.isNonEmptyArray(issues)
            ? new ParseResult.Composite(ast, input, issues)
            : new ParseResult.Type(ast, input),
        );
      }),
    );

/**
 * Makes an `@effect/schema` schema usable as a run's `output`. A cast would decode too, but the model would be shown
 * none of its constraints or descriptions. It throws if the schema has no JSON Schema.
 */
export const fromLegacy = <A, I>(schema: Legacy.Schema<A, I>): Schema.Schema<A, I> => {
  const { $schema: _, ...jsonSchema } = LegacyJsonSchema.make(schema);
  // The old parser does all the checking, in both directions.
  const encoded = Schema.declare((_: unknown): _ is I => true, { jsonSchema });
  return Schema.transformOrFail(
    encoded,
    Schema.declare((_: unknown): _ is A => true),
    {
      decode: through(Legacy.decodeUnknown(schema)),
      encode: through(Legacy.encodeUnknown(schema)),
    },
  );
};
