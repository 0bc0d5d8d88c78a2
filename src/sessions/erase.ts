// Deleting a session leaves its archives and uploads on the Gateway's host. Only the companion can remove those.
import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { setArchived } from "../resources/archive.js";
import { callCompanion, hasCompanion } from "../resources/companion.js";
import { findSession } from "../resources/sessions.js";

const scope = "session.write";

/** Deletes a session if it exists, and leaves what the Gateway keeps of it. */
export const removeSession = (
  connection: ConnectionService,
  sessionKey: string,
): Effect.Effect<void, GatewayError> =>
  Effect.gen(function* () {
    const { key, sessionId, archived } = yield* findSession(connection, sessionKey, scope);
    // Without admin, the Gateway deletes only what is archived.
    if (!archived) yield* setArchived(connection, { key, sessionId }, true, { scope });
    const params = present({ key, expectedSessionId: sessionId, archivedOnly: true });
    yield* connection.call("sessions.delete", params, { scope });
  }).pipe(Effect.catchTag("NotFound", () => Effect.void));

/** Erases what is left of a deleted session and of its sub-agents. It gives false on a Gateway without the companion. */
export const eraseRemains = Effect.fnUntraced(function* (
  connection: ConnectionService,
  sessionKey: string,
): Effect.fn.Return<boolean, GatewayError> {
  if (!(yield* hasCompanion(connection))) return false;
  // Each round deletes sessions that the next no longer names.
  for (;;) {
    const { subAgents } = yield* callCompanion(connection, "erase", { sessionKey }, scope);
    if (subAgents.length === 0) return true;
    for (const key of subAgents) yield* removeSession(connection, key);
  }
});
