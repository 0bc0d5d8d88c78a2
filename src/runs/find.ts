import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError, InvalidInput, NotFound } from "../domain/errors.js";
import { isOwnRunId, runIdOfTurn, sessionKeyOf } from "../domain/ids.js";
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
    const keyUnder = (agentId: string): string => sessionKeyOf(agentId, runId.toLowerCase());
    const exists = (key: string): Effect.Effect<boolean, GatewayError> =>
      Effect.map(connection.call("sessions.describe", { key }, { scope }), ({ session }) => session !== null);
    if (!/^[\w.-]{1,200}$/.test(runId)) return yield* noRun(runId);
    const usual = keyUnder(defaultAgentId(connection));
    if (yield* exists(usual)) return usual;
    const { agents } = yield* connection.call("agents.list", {}, { scope });
    for (const key of agents.map(({ id }) => keyUnder(id))) {
      if (key !== usual && (yield* exists(key))) return key;
    }
    return yield* noRun(runId);
  });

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
