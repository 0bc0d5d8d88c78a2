// An Effect Schema and a Standard Schema, behind the two things that the SDK asks of either.
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as JSONSchema from "effect/JSONSchema";
import * as ParseResult from "effect/ParseResult";
import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { validateWithDates } from "./dates.js";
import type { InvalidInput } from "./errors.js";
import { invalid } from "./input.js";

/** An `effect/Schema` that needs no services, or any Standard Schema, such as one of Zod 4, Valibot or ArkType. */
export type OutputSchema<A> =
  (Pick<Schema.Schema<A>, "Type" | "ast"> & { readonly Context: never }) | StandardSchemaV1<unknown, A>;

const isStandard = (value: unknown): value is StandardSchemaV1 =>
  !Schema.isSchema(value) && Predicate.hasProperty(value, "~standard");

export const AnySchema = Schema.declare(
  (value): value is OutputSchema<unknown> => Schema.isSchema(value) || isStandard(value),
  {
    identifier: "an effect/Schema (fromLegacy converts one from @effect/schema) or a Standard Schema",
  },
);

const dateShape = { type: "string", format: "date-time" } as const;

/** JSON has no dates, so the model is asked for their text. Zod reads the first option, and ArkType the second. */
const libraryOptions = {
  unrepresentable: ({
    zodSchema,
  }: {
    readonly zodSchema: { readonly _zod: { readonly def: { readonly type: string } } };
  }) => (zodSchema._zod.def.type === "date" ? dateShape : "throw"),
  fallback: { date: ({ base }: { readonly base: object }) => ({ ...base, ...dateShape }) },
};

/** The JSON Schema to show the model. `field` is the option that holds the schema. */
export const jsonSchemaOf = (
  schema: OutputSchema<unknown>,
  field: string,
): Effect.Effect<Record<string, unknown>, InvalidInput> => {
  const refuse = (cause: unknown): InvalidInput =>
    invalid(field, `it has no JSON Schema to show the model (${String(cause).replace(/\s+/g, " ")})`);
  const converted: Effect.Effect<object, InvalidInput> = !isStandard(schema)
    ? Effect.try({ try: () => JSONSchema.make(Schema.make(schema.ast)), catch: refuse })
    : schema["~standard"].vendor === "valibot"
      ? // Valibot keeps its converter in a package of its own.
        Effect.tryPromise({
          try: async () =>
            (await import("@valibot/to-json-schema")).toJsonSchema(schema as never, {
              typeMode: "input",
              errorMode: "ignore",
              overrideSchema: ({ valibotSchema }) => (valibotSchema.type === "date" ? dateShape : undefined),
            }),
          catch: refuse,
        })
      : Effect.try({
          try: () =>
            (schema as unknown as StandardJSONSchemaV1)["~standard"].jsonSchema.input({
              target: "draft-07",
              libraryOptions,
            }),
          catch: refuse,
        });
  return Effect.map(converted, (json) => {
    const { $schema: _, ...shape } = json as Record<string, unknown>;
    return shape;
  });
};

const mostErrors = 20;

const describe = (issues: ReadonlyArray<StandardSchemaV1.Issue>): ReadonlyArray<string> =>
  [...issues]
    .slice(0, mostErrors)
    .map(
      ({ path = [], message }) =>
        `${[...path].map((step) => String(typeof step === "object" ? step.key : step)).join(".") || "(root)"}: ${message.slice(0, 300)}`,
    );

/** Fails with what the model is to be told. */
export const decodeWith = <A>(
  schema: OutputSchema<A>,
  json: unknown,
): Effect.Effect<A, ReadonlyArray<string>> =>
  Effect.suspend(
    (): Effect.Effect<A, ReadonlyArray<string>> =>
      isStandard(schema)
        ? Effect.flatMap(
            Effect.promise(() => validateWithDates(schema, json)),
            (result) =>
              result.issues ? Effect.fail(describe(result.issues)) : Effect.succeed(result.value as A),
          )
        : Effect.catchAll(
            Schema.decodeUnknown(Schema.make<A, unknown>(schema.ast), { errors: "all" })(json),
            (error) => Effect.flip(Effect.map(ParseResult.ArrayFormatter.formatError(error), describe)),
          ),
  ).pipe(
    // A transformation that throws on the model's text has refused it.
    Effect.catchAllDefect((defect) =>
      Effect.fail([`(root): ${Cause.prettyErrors(Cause.die(defect))[0]?.message}`]),
    ),
  );
