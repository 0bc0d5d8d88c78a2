import * as Effect from "effect/Effect";
import type { InvalidInput } from "../domain/errors.js";
import { agentOf, sessionKeyOf } from "../domain/ids.js";
import { invalid } from "../domain/input.js";
import type { ConnectionService } from "../gateway/Connection.js";
export const defaultAgentId = (connection: ConnectionService): string =>
  connection.hello().snapshot.sessionDefaults?.defaultAgentId ?? "main";

/** A key as the Gateway spells it in events: lower case, and under its agent. */
export const canonicalKey = (
  connection: ConnectionService,
  key: string,
  agentId?: string,
): Effect.Effect<string, InvalidInput> => {
  const [tidy, wanted] = [key.trim().toLowerCase(), agentId?.trim().toLowerCase()];
  const owner = agentOf(tidy);
  if (owner === undefined) return Effect.succeed(sessionKeyOf(wanted ?? defaultAgentId(connection), tidy));
  return wanted === undefined || wanted === owner
    ? Effect.succeed(tidy)
    : Effect.fail(invalid("agentId", `the session ${tidy} belongs to the agent "${owner}"`));
};

/** The Gateway ignores case in a key, so two users whose ids differ only in that would share a conversation. */
export const checkSpelling = (key: string): Effect.Effect<void, InvalidInput> => {
  const name = key.trim().replace(/^agent:[^:]+:/i, "");
  return name === name.toLowerCase()
    ? Effect.void
    : Effect.fail(
        invalid(
          "sessionKey",
          `the Gateway ignores case, so other spellings of "${name}" would share its conversation. Make a key with sessionKeyFor(...), or go on in the existing session as "${key.trim().toLowerCase()}"`,
        ),
      );
};
