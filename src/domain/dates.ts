// Lets a Standard Schema that wants a `Date` take the text that stands for one in JSON.
import type { StandardSchemaV1 } from "@standard-schema/spec";

type Path = ReadonlyArray<PropertyKey>;

/** What Zod, Valibot and ArkType add to an issue. A union's issue holds those of its members. */
interface Issue extends StandardSchemaV1.Issue {
  readonly expected?: unknown;
  readonly errors?: unknown;
  readonly issues?: unknown;
}

function pathsOfDates(issues: ReadonlyArray<Issue>, base: Path = []): ReadonlyArray<Path> {
  return [...issues].flatMap((issue) => {
    const path = [
      ...base,
      ...[...(issue.path ?? [])].map((step) => (typeof step === "object" ? step.key : step)),
    ];
    const inner = [issue.errors, issue.issues].flatMap((list) => (Array.isArray(list) ? list.flat() : []));
    return [...(/\bdate\b/i.test(String(issue.expected)) ? [path] : []), ...pathsOfDates(inner, path)];
  });
}

/** A time without a zone would be read in this process's own, and `Date` turns 30 February into March. */
const dateOf = (value: unknown): Date | undefined => {
  const day =
    typeof value === "string" && /^(\d{4}-\d\d-\d\d)(?:T[\d:.]+(?:Z|[+-]\d\d:\d\d))?$/i.exec(value)?.[1];
  return day && new Date(day).toJSON()?.startsWith(day) ? new Date(value as string) : undefined;
};

/** Gives the same value if there is no date's text at that path. */
function withDateAt(value: unknown, [step, ...rest]: Path): unknown {
  if (step === undefined) return dateOf(value) ?? value;
  if (typeof value !== "object" || value === null || !Object.hasOwn(value, step)) return value;
  const field = Reflect.get(value, step);
  const changed = withDateAt(field, rest);
  if (changed === field) return value;
  return Array.isArray(value)
    ? Object.assign([...value], { [step]: changed })
    : { ...value, [step]: changed };
}

/** Validates JSON, with a `Date` in each place where the schema asks for one and the JSON has its ISO text. */
export async function validateWithDates(
  schema: StandardSchemaV1,
  json: unknown,
): Promise<StandardSchemaV1.Result<unknown>> {
  const result = await schema["~standard"].validate(json);
  const dated = pathsOfDates(result.issues ?? []).reduce(withDateAt, json);
  return dated === json ? result : validateWithDates(schema, dated);
}
