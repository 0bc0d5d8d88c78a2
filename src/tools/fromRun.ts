// Another agent as a tool. Each call is a run of its own, which counts as part of the run that made the call.
import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { endUserOf, sessionKeyFor } from "../domain/ids.js";
import { invalid } from "../domain/input.js";
import type { OutputSchema } from "../domain/shape.js";
import {
  type AnyAppTool,
  AppTool,
  type AppToolOptions,
  type ServicesOf,
  ToolFailure,
} from "../handlers/AppTool.js";
import { ApprovalHandler } from "../handlers/handlers.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import { CallingRun } from "../runs/requests/CallingRun.js";
import { type RunInput, type RunParams, withParams } from "../services/RunParams.js";
import { CallingClient } from "../services/Runs.js";

/** A tool whose calls are answered by another agent. `A` are its arguments, and `T` the other agent's tools. */
export interface RunToolOptions<A, T extends AnyAppTool = never>
  extends Omit<AppToolOptions<A>, "parameters"> {
  /** The schema of an object. The default is `{ input: string }`. */
  readonly parameters?: OutputSchema<A> | undefined;
  /** Says what to run for one call. */
  readonly run: (args: NoInfer<A>) => RunInput<unknown, T>;
}

const Task = Schema.Struct({
  input: Schema.String.annotations({
    description: "The task, with all that is needed to do it. The agent cannot see this conversation.",
  }),
});

/** The child's requests go to whichever handler its parent has at that moment. */
const handlerOf = ({ handlers }: ActiveRun): ApprovalHandler["Type"] => ({
  handle: (request) => handlers.current?.onApproval?.(request) ?? Effect.succeed(request.deny()),
  deniedTools: handlers.current?.deniedTools ?? [],
});

const runChild = Effect.fnUntraced(function* (
  name: string,
  callId: string,
  given: RunParams<unknown, AnyAppTool>,
) {
  const [parent, runs] = [yield* CallingRun, yield* CallingClient];
  // In an ordinary session the child would have the owner's workspace, which its parent's end user must not reach.
  const isPrivate = endUserOf(parent.ref.sessionKey) !== undefined && given.sessionKey === undefined;
  const params = isPrivate ? { ...given, sessionKey: sessionKeyFor(parent.ref.sessionKey, callId) } : given;
  const child = yield* Effect.provideService(runs.create(params), ApprovalHandler, handlerOf(parent));
  // Nobody else knows this session, so erasing the user's conversation would otherwise leave their words in it.
  if (isPrivate)
    yield* Effect.addFinalizer(() =>
      child.cancel().pipe(
        Effect.andThen(child.session()),
        Effect.flatMap((session) => session.delete()),
        Effect.catchAll(({ message }) =>
          Effect.logWarning(
            `The session ${child.sessionKey} of the tool ${name} could not be deleted. ${message}`,
          ),
        ),
      ),
    );
  const { denials, warnings = [] } = yield* parent.children.include(child.ref);
  for (const warning of warnings) parent.warn(`In the run of the tool ${name}: ${warning}`);
  for (const { command, toolName } of denials)
    parent.warn(`In the run of the tool ${name}, this call was denied: ${command ?? toolName}`);
  const { output } = yield* Effect.mapError(child.result(), (error) =>
    "result" in error ? new ToolFailure({ message: `The agent did not finish. ${error.message}` }) : error,
  );
  return params.output ? output.value : output.text;
}, Effect.scoped);

export const fromRun = <A = { readonly input: string }, T extends AnyAppTool = never>({
  run,
  parameters = Task as OutputSchema<unknown> as OutputSchema<A>,
  ...options
}: RunToolOptions<A, T>): AppTool<ServicesOf<T>> => {
  if (typeof run !== "function") throw invalid("run", "expected a function that gives a run's parameters");
  return AppTool.make<A, ServicesOf<T>>({
    ...options,
    parameters,
    // The SDK gives every tool its calling run and its client, so only the child's own tools need services.
    execute: (args, { callId }) =>
      runChild(options.name, callId, withParams(run(args), {})) as Effect.Effect<
        unknown,
        unknown,
        ServicesOf<T>
      >,
  });
};
