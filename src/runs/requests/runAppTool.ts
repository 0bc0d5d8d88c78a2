import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { Call, ToolAnswer } from "../../companion/protocol.js";
import { decodeWith } from "../../domain/shape.js";
import { type AnyAppTool, contentOf, ToolFailure } from "../../handlers/AppTool.js";
import { callCompanion } from "../../resources/companion.js";
import type { ActiveRun } from "../ActiveRun.js";

const answerOf = Effect.fnUntraced(function* (
  run: ActiveRun,
  tool: AnyAppTool | undefined,
  call: Call,
): Effect.fn.Return<ToolAnswer, unknown, unknown> {
  if (call.mayHaveRun && !tool?.readOnly && !tool?.idempotent)
    return {
      error:
        "The app was interrupted during this call, which may or may not have taken effect. Check before you repeat it.",
    };
  if (tool === undefined) return { error: "The app no longer has this tool." };
  const args = yield* Effect.either(decodeWith(tool.parameters, call.args));
  if (Either.isLeft(args)) return { error: `The arguments do not fit: ${args.left.join("; ")}` };
  const isRuledOn = run.handlers.current?.deniedTools?.includes(tool.name.toLowerCase());
  if (!call.approved && (isRuledOn || tool.needsApproval(args.right))) return { needsApproval: true };
  const { runId, sessionKey } = call;
  const callId = `${runId}:${run.narrator.callId(call.toolCallId ?? call.id)}`;
  const result = yield* Effect.withSpan(
    tool.execute(args.right, { callId, runId, sessionKey }),
    `app_tool ${tool.name}`,
    { captureStackTrace: false },
  );
  return { content: yield* contentOf(result) };
});

/** Runs one call of an app's tool, with the services of the caller who gave it, and answers the companion. */
export const runAppTool = (run: ActiveRun, call: Call): Effect.Effect<void> =>
  Effect.suspend(() => {
    const { tools, services } = run.handlers.current ?? {};
    const answer = answerOf(
      run,
      tools?.find(({ name }) => name === call.toolName),
      call,
    ) as Effect.Effect<ToolAnswer, unknown>;
    return services ? Effect.provide(answer, services) : answer;
  }).pipe(
    Effect.catchAllCause((cause) => {
      const error = Cause.squash(cause);
      return error instanceof ToolFailure
        ? Effect.succeed({ error: error.message.slice(0, 4_000) })
        : Effect.as(Effect.logError(`The tool ${call.toolName} failed. ${run.redact(Cause.pretty(cause))}`), {
            error: "The tool failed.",
          });
    }),
    Effect.flatMap((answer) =>
      callCompanion(run.site.connection, "answer", { ...answer, id: call.id }, "agent.run"),
    ),
    Effect.catchAll(({ message }) =>
      Effect.logWarning(`The result of ${call.toolName} could not be sent. ${message}`),
    ),
    Effect.asVoid,
  );
