import type * as Tool from "@effect/ai/Tool";
import { Idempotent, Readonly as ReadOnly } from "@effect/ai/Tool";
import type * as Toolkit from "@effect/ai/Toolkit";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { AppTool, ToolFailure } from "../handlers/AppTool.js";

/**
 * The tools of an `@effect/ai` toolkit, for a run's `tools`. The model reads a failure only if its tool has
 * `failureMode: "return"`.
 */
export const fromToolkit = <Tools extends Record<string, Tool.Any>>(
  toolkit: Toolkit.Toolkit<Tools>,
): Effect.Effect<
  ReadonlyArray<AppTool<Tool.Requirements<Tools[keyof Tools]>>>,
  never,
  Tool.HandlersFor<Tools>
> =>
  Effect.map(toolkit, ({ tools, handle }) =>
    Object.values(tools).map((tool) =>
      AppTool.make({
        name: tool.name,
        description: tool.description ?? tool.name,
        // The toolkit decodes them itself.
        parameters: Schema.encodedBoundSchema(Schema.make(tool.parametersSchema.ast)),
        readOnly: Context.get(tool.annotations, ReadOnly),
        idempotent: Context.get(tool.annotations, Idempotent),
        execute: (args) =>
          Effect.flatMap(handle(tool.name, args as never), ({ isFailure, encodedResult }) =>
            isFailure
              ? new ToolFailure({ message: JSON.stringify(encodedResult) })
              : Effect.succeed(encodedResult),
          ),
      }),
    ),
  );
