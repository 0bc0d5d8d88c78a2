import * as Cause from "effect/Cause";
import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Either from "effect/Either";
import type { Call, ToolAnswer } from "../../companion/protocol.js";
import { newSessionName } from "../../domain/ids.js";
import { decodeWith } from "../../domain/shape.js";
import { ToolFailure } from "../../handlers/AppTool.js";
import { contentOf } from "../../handlers/toolResult.js";
import { untilAcknowledged } from "../../resources/answers.js";
import { callCompanion } from "../../resources/companion.js";
import type { ActiveRun } from "../ActiveRun.js";

const inDoubt =
  "The app was interrupted during this call, which may or may not have taken effect. Check before you repeat it.";

/** Returns nothing if another replica has taken the call. */
const answerOf = Effect.fnUntraced(function* (
  run: ActiveRun,
  { id, runId, sessionKey, ...call }: Call,
): Effect.fn.Return<ToolAnswer | undefined, unknown, unknown> {
  const { connection, link } = run.site;
  const { tools, deniedTools } = run.handlers.current ?? {};
  const tool = tools?.find(({ name }) => name === call.toolName);
  if (tool === undefined) return { error: "The app no longer has this tool." };
  const args = yield* Effect.either(decodeWith(tool.parameters, call.args));
  if (Either.isLeft(args)) return { error: `The arguments do not fit: ${args.left.join("; ")}` };
  const isRuledOn = deniedTools?.includes(tool.name.toLowerCase());
  if (!call.approved && (isRuledOn || tool.needsApproval(args.right))) return { needsApproval: true };
  const take = callCompanion(
    connection,
    "take",
    { id, worker: link.worker, attempt: newSessionName() },
    "agent.run",
  );
  const { taken, mayHaveRun } = yield* untilAcknowledged(take);
  if (!taken) return undefined;
  if (mayHaveRun && !tool.readOnly && !tool.idempotent) return { error: inDoubt };
  const callId = `${runId}:${run.narrator.callId(call.toolCallId ?? id)}`;
  const execute = run.site.working.lendDuring(runId, tool.execute(args.right, { callId, runId, sessionKey }));
  const result = yield* Effect.withSpan(execute, `app_tool ${tool.name}`, { captureStackTrace: false });
  return { content: yield* contentOf(result) };
});

/** Runs one call of an app's tool, with the services of the caller who gave it, and answers the companion. */
export const runAppTool = (run: ActiveRun, call: Call): Effect.Effect<void> => {
  const { connection, link } = run.site;
  const forget = Effect.sync(() => void link.known.delete(call.id));
  const send = (answer: ToolAnswer): Effect.Effect<unknown, { readonly message: string }> =>
    untilAcknowledged(
      callCompanion(connection, "answer", { ...answer, id: call.id, worker: link.worker }, "agent.run"),
    );
  const deliver = (answer: ToolAnswer): Effect.Effect<void> =>
    send(answer).pipe(
      Effect.catchAll(({ message }) =>
        send({ error: `The tool ran, but its result could not be sent. ${message}` }),
      ),
      Effect.matchEffect({
        onSuccess: () => forget,
        onFailure: ({ message }) =>
          Effect.logWarning(`The result of ${call.toolName} could not be sent. ${message}`),
      }),
    );
  const services = run.handlers.current?.services ?? Context.empty();
  return Effect.provide(answerOf(run, call) as Effect.Effect<ToolAnswer | undefined, unknown>, services).pipe(
    Effect.catchAllCause((cause) => {
      const error = Cause.squash(cause);
      if (error instanceof ToolFailure) return Effect.succeed({ error: error.message.slice(0, 4_000) });
      const logged = Effect.logError(`The tool ${call.toolName} failed. ${run.redact(Cause.pretty(cause))}`);
      return Effect.as(logged, { error: "The tool failed." });
    }),
    Effect.flatMap((answer) => (answer ? Effect.sync(() => void link.fork(deliver(answer))) : forget)),
    Effect.onInterrupt(() => forget),
  );
};
