// On an open Gateway, only a leaf keeps an agent from the other sessions.

import * as Effect from "effect/Effect";
import type { AppScope } from "../domain/AppScope.js";
import { type GatewayError, Unsupported } from "../domain/errors.js";
import { isLeafKey, parentOfLeaves } from "../domain/ids.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { Params } from "../protocol/methods.js";
import { setArchived } from "../resources/archive.js";
import { setupCommand } from "../resources/companion.js";

/** The greatest depth that a Gateway can allow its sub-agents. */
const leafDepth = 5;

export const narrowingCommand = "openclaw config set tools.sessions.visibility tree";

export const leafParams = (key: string): Partial<Params<"sessions.create">> =>
  isLeafKey(key) ? { parentSessionKey: parentOfLeaves(key), spawnDepth: leafDepth } : {};

export const createParent = (
  connection: ConnectionService,
  leafKey: string,
  scope: AppScope | undefined,
): Effect.Effect<void, GatewayError> =>
  connection
    .call("sessions.create", { key: parentOfLeaves(leafKey), permissionMode: "read-only" }, { scope })
    .pipe(
      Effect.flatMap((parent) => setArchived(connection, parent, true, { scope })),
      // Another client is making it at the same moment.
      Effect.catchTag("RequestRefused", () => Effect.void),
    );

export const cannotConfine = (sessionKey: string): Unsupported =>
  new Unsupported({
    feature: "isolation",
    message: `On this Gateway, an agent in ${sessionKey} could read other sessions and run commands through them. Its owner prevents that with \`${narrowingCommand}\` or \`${setupCommand}\`. To accept the risk, pass isolation: "none".`,
  });

/** The Gateway silently ignores a depth for a session that exists. */
export const checkDepth = (key: string, spawnDepth: unknown): Effect.Effect<void, Unsupported> =>
  !isLeafKey(key) || Number(spawnDepth) >= leafDepth ? Effect.void : Effect.fail(cannotConfine(key));
