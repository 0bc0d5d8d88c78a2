import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Option from "effect/Option";
import * as ParseResult from "effect/ParseResult";
import * as Schema from "effect/Schema";
import * as SchemaAST from "effect/SchemaAST";
import { InvalidInput } from "./errors.js";

/** An id or key as people paste it: trimmed, and not empty. */
export const Name = Schema.Trim.pipe(
  Schema.nonEmptyString({ message: () => "must not be empty" }),
  // Postgres cannot store it, and no command line can carry it.
  Schema.filter((name) => !name.includes("\0"), { message: () => "must not hold a NUL character" }),
);

/** One of some words, in any letter case and with stray spaces. */
export const choice = <const Words extends readonly [string, ...Array<string>]>(
  ...words: Words
): Schema.Schema<Words[number], string> =>
  Schema.compose(Schema.compose(Schema.Trim, Schema.Lowercase), Schema.Literal(...words), { strict: false });

/** Timers overflow a little past 24 days. */
const longestMillis = Duration.toMillis("24 days");

const toMillis = (input: unknown): number | undefined => {
  const tidy = typeof input === "string" ? input.trim().toLowerCase() : input;
  // Duration turns a negative number into zero, which would hide the mistake.
  if (typeof tidy === "number" ? !(tidy >= 0) : String(tidy).startsWith("-")) return undefined;
  return Option.getOrUndefined(Option.map(Duration.decodeUnknown(tidy), Duration.toMillis));
};

/** A `DurationInput`, in whole milliseconds. */
export const Millis = Schema.transformOrFail(Schema.Unknown, Schema.Number, {
  decode: (input, _, ast) => {
    const millis = toMillis(input);
    return millis !== undefined && millis <= longestMillis
      ? ParseResult.succeed(Math.ceil(millis))
      : ParseResult.fail(
          new ParseResult.Type(ast, input, 'must be a duration such as "10 minutes", from 0 to 24 days'),
        );
  },
  encode: ParseResult.succeed,
});

export const invalid = (field: string, problem: string): InvalidInput =>
  new InvalidInput({ field, message: `Invalid ${field}: ${problem}.` });

export const noSuchOption = (known: ReadonlyArray<string>): string =>
  `there is no such option. The options include ${known.join(", ")}`;

const kindOf = (ast: SchemaAST.AST): string => {
  if (SchemaAST.isTransformation(ast)) return kindOf(ast.to);
  if (SchemaAST.isTypeLiteral(ast)) return "an object";
  if (SchemaAST.isTupleType(ast)) return "an array";
  if (!SchemaAST.isUnion(ast)) return String(ast).replace("FromSelf", "");
  const kinds = ast.types.filter((type) => !SchemaAST.isUndefinedKeyword(type));
  return kinds.map(kindOf).join(" | ");
};

/** The first thing wrong, worded without the value, which may be secret or huge. */
const firstProblem = (issue: ParseResult.ParseIssue, path: ReadonlyArray<PropertyKey>): [string, string] => {
  switch (issue._tag) {
    case "Pointer":
      return firstProblem(issue.issue, path.concat(issue.path));
    case "Transformation":
      return firstProblem(issue.issue, path);
    case "Composite": {
      const issues = [issue.issues].flat();
      const deeper = issues.find((inner) => inner._tag !== "Type");
      if (deeper) return firstProblem(deeper, path);
      return [path.join("."), `expected ${kindOf(issue.ast)}`];
    }
    case "Refinement": {
      if (issue.kind === "From") return firstProblem(issue.issue, path);
      const own = Option.getOrUndefined(SchemaAST.getMessageAnnotation(issue.ast))?.(issue);
      const expected = Option.getOrElse(SchemaAST.getDescriptionAnnotation(issue.ast), () => issue.ast);
      return [path.join("."), typeof own === "string" ? own : `expected ${expected}`];
    }
    case "Missing":
      return [path.join("."), "it is required"];
    case "Unexpected":
      return [path.join("."), noSuchOption(issue.message?.match(/(?<=")\w+(?=")/g) ?? [])];
    default:
      return [path.join("."), issue.message ?? `expected ${kindOf(issue.ast)}`];
  }
};

/** Checks a caller's argument. A stray field is refused, so that a misspelt option cannot pass unnoticed. */
export const decodeInput = <A, I>(
  schema: Schema.Schema<A, I>,
  argument: string,
): ((input: unknown) => Effect.Effect<A, InvalidInput>) => {
  let decode: ReturnType<typeof ParseResult.decodeUnknownEither<A, I>> | undefined;
  return (input) =>
    Effect.suspend(() => {
      decode ??= ParseResult.decodeUnknownEither(schema, { onExcessProperty: "error" });
      return Effect.mapError(decode(input), (issue) => {
        const [field, problem] = firstProblem(issue, []);
        return invalid(field || argument, problem);
      });
    });
};
