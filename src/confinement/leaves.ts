// On an open Gateway, only a leaf keeps an agent from the other sessions.

import * as Effect from "effect/Effect";
import type { AppScope } from "../domain/AppScope.js";
import { type GatewayError, Unsupported } from "../domain/errors.js";
import { agentOf, isLeafKey, parentOfLeaves } from "../domain/ids.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { phrases } from "../gateway/phrases.js";
import type { Params } from "../protocol/methods.js";
import { setArchived } from "../resources/archive.js";
import { setupCommand } from "../resources/companion.js";
import type { GatewayKnowledge } from "./capabilities.js";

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
      Effect.catchIf(
        (error) => error._tag === "RequestRefused" && !phrases.unknownAgent.test(error.message),
        () => Effect.void,
      ),
    );

/** `isOpen` is false where only the agent's own `tools.agentToAgent.send` lets it out. */
export const cannotConfine = (sessionKey: string, isOpen: boolean): Unsupported =>
  new Unsupported({
    feature: "isolation",
    message: `On this Gateway, an agent in ${sessionKey} could read other sessions and run commands through them. Its owner prevents that ${isOpen ? `with \`${narrowingCommand}\`` : "by emptying the agent's `tools.agentToAgent.send`"} or \`${setupCommand}\`. To accept the risk, pass isolation: "none".`,
  });

/** Newer Gateways have a tool that starts an independent session, in which commands can run unasked. */
export const checkTools = Effect.fnUntraced(function* (
  { connection, remember }: GatewayKnowledge,
  sessionKey: string,
  scope: AppScope,
): Effect.fn.Return<void, GatewayError | Unsupported> {
  const kind = `tools ${agentOf(sessionKey)} ${isLeafKey(sessionKey)}`;
  const { groups } = yield* remember(kind, connection.call("tools.effective", { sessionKey }, { scope }));
  if (groups.some(({ tools }) => tools.some(({ id }) => id === "sessions_create")))
    return yield* new Unsupported({
      feature: "isolation",
      message: `On this Gateway, an agent in ${sessionKey} could use the tool sessions_create to start a session that runs commands unasked. Its owner prevents that by adding the tool to \`tools.deny\`, or with \`${setupCommand}\`. To accept the risk, pass isolation: "none".`,
    });
});

/** The Gateway silently ignores a depth for a session that exists. */
export const checkDepth = (key: string, spawnDepth: unknown): Effect.Effect<void, Unsupported> =>
  !isLeafKey(key) || Number(spawnDepth) >= leafDepth ? Effect.void : Effect.fail(cannotConfine(key, true));
