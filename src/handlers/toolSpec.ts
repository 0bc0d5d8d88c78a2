// How an app's tool is described to the model.
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import type { ToolSpec } from "../companion/protocol.js";
import { resolveReference } from "../companion/toolArguments.js";
import type { InvalidInput } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { jsonSchemaOf } from "../domain/shape.js";
import type { AnyAppTool } from "./AppTool.js";

type Shape = Record<string, unknown>;

/** Providers want an object at the top, where a schema with a name has only a reference to one. */
function withObjectOnTop(shape: Shape): Shape {
  // Effect describes an empty struct as any object or array.
  if (shape.$id === "/schemas/%7B%7D" || shape.$id === "/schemas/{}")
    return { type: "object", properties: {} };
  const { $ref, allOf, ...rest } = shape;
  const reference = $ref ?? (Array.isArray(allOf) && allOf.length === 1 ? allOf[0]?.$ref : undefined);
  const named = typeof reference === "string" ? resolveReference(shape, reference) : undefined;
  return Predicate.isRecord(named) ? { ...named, ...rest } : shape;
}

/** Whether some part of a schema refers to itself. `done` holds the parts that are known not to. */
function isRecursive(root: Shape, part: unknown = root, above = new Set(), done = new Set()): boolean {
  if (typeof part !== "object" || part === null || done.has(part)) return false;
  if (above.has(part)) return true;
  above.add(part);
  const found = Object.entries(part).some(([key, inner]) => {
    const isReference = key === "$ref" && typeof inner === "string" && inner.startsWith("#");
    return isRecursive(root, (isReference ? resolveReference(root, inner) : inner) ?? null, above, done);
  });
  above.delete(part);
  done.add(part);
  return found;
}

export const specOf = ({
  name,
  description,
  parameters,
  readOnly,
}: AnyAppTool): Effect.Effect<ToolSpec, InvalidInput> =>
  Effect.flatMap(jsonSchemaOf(parameters, `tools.${name}.parameters`), (shape) => {
    const top = withObjectOnTop(shape);
    if (top.type !== "object") return invalid(`tools.${name}.parameters`, "expected the schema of an object");
    // The Gateway replaces each reference with its target, and a recursive one with a schema that says nothing.
    const whole = isRecursive(shape)
      ? `\n\nThe whole JSON Schema of its arguments: ${JSON.stringify(shape)}`
      : "";
    return Effect.succeed({ name, description: description + whole, readOnly, parameters: top });
  });
