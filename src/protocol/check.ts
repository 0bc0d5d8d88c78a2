import * as ParseResult from "effect/ParseResult";
import type * as Schema from "effect/Schema";
import type * as AST from "effect/SchemaAST";

/** What the protocol says about a method. A part without a Schema takes any value. */
export interface MethodSpec {
  /** The Gateway scope that the method needs, or `"dynamic"` when that depends on the params. */
  readonly scope: string;
  readonly params?: Schema.Schema<unknown> | undefined;
  readonly result?: Schema.Schema<unknown> | undefined;
}

/** Where and why a value does not fit. It never quotes the value, which may be secret or huge. */
export interface Mismatch {
  /** Such as `messages[2].role`; empty for the value as a whole. */
  readonly path: string;
  /** Continues a sentence that starts with the path: "is missing", "must be a string". */
  readonly problem: string;
}

export const closed: AST.ParseOptions = { exact: true, onExcessProperty: "error" };
export const open: AST.ParseOptions = { exact: true };

const nouns: Partial<Record<AST.AST["_tag"], string>> = {
  StringKeyword: "a string",
  NumberKeyword: "a number",
  BooleanKeyword: "a boolean",
  TupleType: "an array",
  TypeLiteral: "an object",
};

const expectationsOf = (ast: AST.AST): ReadonlyArray<string> => {
  if (ast._tag === "Literal") return [JSON.stringify(ast.literal)];
  if (ast._tag === "Union") return ast.types.flatMap(expectationsOf);
  if (ast._tag === "Suspend") return expectationsOf(ast.f());
  if (ast._tag === "Refinement") return expectationsOf(ast.from);
  return [nouns[ast._tag] ?? "absent"];
};

interface Finding {
  readonly path: ReadonlyArray<PropertyKey>;
  /** A sentence, or the kinds of value that would have fitted. */
  readonly problem: string | ReadonlyArray<string>;
}

const findingsOf = (issue: ParseResult.ParseIssue, path: Finding["path"]): ReadonlyArray<Finding> => {
  switch (issue._tag) {
    case "Pointer":
      return findingsOf(issue.issue, path.concat(issue.path));
    case "Composite":
      return [issue.issues].flat().flatMap((inner) => findingsOf(inner, path));
    case "Refinement":
    case "Transformation":
      return findingsOf(issue.issue, path);
    case "Missing":
      return [{ path, problem: "is missing" }];
    case "Unexpected":
      return [{ path, problem: "is not a known field" }];
    default:
      if (issue.ast._tag === "NeverKeyword") return [{ path, problem: "is not a known field" }];
      return [{ path, problem: issue.message ?? expectationsOf(issue.ast) }];
  }
};

const printPath = (path: Finding["path"]) =>
  path
    .map((key, index) =>
      typeof key === "number" ? `[${key}]` : `${index ? "." : ""}${String(key).slice(0, 80)}`,
    )
    .join("");

/** Each member of a union fails in its own way; the one that got furthest is most likely the one that was meant. */
const explain = (issue: ParseResult.ParseIssue): Mismatch => {
  const findings = findingsOf(issue, []);
  const deepest = findings.reduce((best, next) => (next.path.length > best.path.length ? next : best));
  const path = printPath(deepest.path);
  const problems = findings
    .filter((finding) => printPath(finding.path) === path)
    .map(({ problem }) => problem);
  const sentence = problems.find((problem) => typeof problem === "string");
  return { path, problem: sentence ?? `must be ${[...new Set(problems.flat())].join(" or ")}` };
};

const validators = new WeakMap<
  Schema.Schema<unknown>,
  ReturnType<typeof ParseResult.decodeUnknownEither<unknown, unknown>>
>();

export const check = (
  schema: Schema.Schema<unknown>,
  value: unknown,
  options: AST.ParseOptions,
): Mismatch | undefined => {
  let validate = validators.get(schema);
  if (!validate) {
    validate = ParseResult.decodeUnknownEither(schema);
    validators.set(schema, validate);
  }
  const outcome = validate(value, options);
  return outcome._tag === "Right" ? undefined : explain(outcome.left);
};

/**
 * Checks params as they will be sent, so a field set to `undefined` is absent. A stray field fails.
 * Gives `undefined` when they are valid.
 */
export const checkParams = (spec: MethodSpec, value: unknown): Mismatch | undefined => {
  let sent: unknown;
  try {
    sent = JSON.parse(JSON.stringify(value ?? {}));
  } catch {
    return { path: "", problem: "cannot be written as JSON" };
  }
  return spec.params && check(spec.params, sent, closed);
};

/**
 * Checks a reply's payload. A newer Gateway's extra fields, enum values and union variants pass.
 * Gives `undefined` when it is valid.
 */
export const checkResult = (spec: MethodSpec, value: unknown): Mismatch | undefined =>
  spec.result && check(spec.result, value, open);
