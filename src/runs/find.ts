import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError, InvalidInput, NotFound } from "../domain/errors.js";
import { agentOf, isOwnRunId, runIdOfTurn, sessionKeysOfRun } from "../domain/ids.js";
import { decodeInput, Name } from "../domain/input.js";
import type { RunRef } from "../domain/RunResult.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { noRun } from "../gateway/notFound.js";
import type { SessionRow } from "../protocol/generated/types.js";
import { readHistory } from "../resources/history.js";
import { runStartedBy } from "../resources/rows.js";
import { defaultAgentId } from "../resources/sessionKey.js";

const decodeFields = decodeInput(Schema.Struct({ runId: Name, sessionKey: Schema.optional(Name) }), "ref");

/** Anything with a `runId` will do, such as a result or an event. */
export const decodeRef = (
  input: string | RunRef,
): Effect.Effect<{ readonly runId: string; readonly sessionKey?: string | undefined }, InvalidInput> => {
  const { runId, sessionKey } =
    typeof input === "object" && input ? input : { runId: input, sessionKey: undefined };
  return Effect.map(decodeFields({ runId, sessionKey }), (ref) =>
    isOwnRunId(ref.runId.toLowerCase()) ? { ...ref, runId: ref.runId.toLowerCase() } : ref,
  );
};

const scopeToLook = ({ hasScope }: ConnectionService): AppScope =>
  (["agent.run", "artifacts.read"] as const).find(hasScope) ?? "session.read";

/** A default session is named after its run, under one of the agents. */
export const sessionOfRun = (
  connection: ConnectionService,
  runId: string,
): Effect.Effect<string, GatewayError | NotFound> =>
  Effect.gen(function* () {
    const scope = scopeToLook(connection);
    const keysUnder = (agentId: string): ReadonlyArray<string> =>
      sessionKeysOfRun(agentId, runId.toLowerCase());
    const describe = (key: string) =>
      Effect.map(connection.call("sessions.describe", { key }, { scope }), ({ session }) => session);
    if (!/^[\w.-]{1,200}$/.test(runId)) return yield* noRun(runId);
    const firstOf = (keys: ReadonlyArray<string>): Effect.Effect<string | undefined, GatewayError> =>
      Effect.map(
        Effect.forEach(keys, describe, { concurrency: 8 }),
        (rows) =>
          // A start that sent nothing can leave an empty session in the other form.
          (rows.find((row) => row?.status !== undefined) ?? rows.find((row) => row !== null))?.key,
      );
    const usual = defaultAgentId(connection);
    const found = yield* firstOf(keysUnder(usual));
    if (found !== undefined) return found;
    const { agents } = yield* connection.call("agents.list", {}, { scope });
    return (
      (yield* firstOf(agents.flatMap(({ id }) => (id === usual ? [] : keysUnder(id))))) ??
      (yield* noRun(runId))
    );
  });

/** Whether a key is the ref's session, in either of the forms that a run's own session has. */
export const isSameSession = ({ runId, sessionKey }: RunRef, key: string): boolean => {
  const forms = sessionKeysOfRun(agentOf(key) ?? "", runId);
  return key === sessionKey || (forms.includes(key) && forms.includes(sessionKey));
};

/** The run that a session is working on, or worked on last. */
export const latestRun = (
  connection: ConnectionService,
  session: SessionRow,
): Effect.Effect<string | undefined, GatewayError> => {
  const withoutTurn = (id: string | undefined): string | undefined => id && runIdOfTurn(id);
  if (!session.hasActiveRun) return Effect.succeed(withoutTurn(session.lastRunId));
  return Effect.map(
    readHistory(connection, session.key, { scope: "session.read", until: ({ role }) => role === "user" }),
    ({ inFlightRunId, rows }) => withoutTurn(inFlightRunId ?? (rows[0] && runStartedBy(rows[0]))),
  );
};
