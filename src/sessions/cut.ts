// Cuts a conversation short, in a copy or in its own session.

import * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import { runtimeOf } from "../confinement/models.js";
import {
  type GatewayError,
  type NotFound,
  type OutcomeUnknown,
  type SessionBusy,
  Unsupported,
} from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import type { SessionInfo } from "../protocol/generated/types.js";
import type { Params, Result } from "../protocol/methods.js";
import { privateFolder, usesPrivateFolder } from "../resources/privateFolder.js";
import { orBusy } from "./create.js";
import { eraseRemains, removeSession } from "./erase.js";

const scope = "session.write";

export type CutError = GatewayError | NotFound | OutcomeUnknown | SessionBusy | Unsupported;

/** The pictures of the first message that was cut off, in base64. The Gateway gives back no other files. */
export type Pictures = NonNullable<Result<"sessions.rewind">["editorAttachments"]>;

export const noMessage = (id: string): NotFound =>
  notFound("message", id, "sessions.messages() gives their ids.");

/** Only this method cuts a copy short, and that copy has no settings. So it is deleted when the scope closes. */
export const copyBefore = (
  connection: ConnectionService,
  sessionKey: string,
  entryId: string,
): Effect.Effect<Result<"sessions.fork">, CutError, Scope.Scope> =>
  Effect.acquireRelease(
    connection.callOnce("sessions.fork", { sessionKey, entryId }, { scope }).pipe(
      orBusy(sessionKey),
      refusedAs(phrases.unknownEntry, () => noMessage(entryId)),
      refusedAs(phrases.notUserMessage, () => invalid("before", "expected the id of a user's message")),
    ),
    ({ sessionKey: key }) =>
      Effect.ignoreLogged(Effect.andThen(removeSession(connection, key), eraseRemains(connection, key))),
  );

const needsAdmin = (sessionKey: string, why: string): Unsupported =>
  new Unsupported({
    feature: "rewind",
    message: `The session ${sessionKey} ${why}, so only the Gateway's own rewind can take it back. Add "admin" to the client's scopes.`,
  });

/** Unless its folder is named again, the Gateway gives the session the agent's whole workspace. */
const samePlace = (key: string, info: SessionInfo): Partial<Params<"sessions.create">> => {
  if (usesPrivateFolder(key, info)) return privateFolder(key);
  if (!info.worktree) return present({ cwd: info.spawnedCwd ?? undefined });
  return info.worktree.repoRoot?.includes("/worktree-sources/empty/")
    ? { worktree: true, worktreeSource: "empty" }
    : present({ worktree: true, cwd: info.worktree.repoRoot });
};

/**
 * Drops a user's message and all after it from a session, which keeps its key, folder and settings. A client with the
 * admin scope has the Gateway do that. Any other makes a shortened copy, and forks that back over the session.
 * `lastCheck` runs just before the step that cannot be undone.
 */
export const cutSession = Effect.fnUntraced(function* (
  connection: ConnectionService,
  { key, info, entryId }: { readonly key: string; readonly info: SessionInfo; readonly entryId: string },
  lastCheck: Effect.Effect<void, CutError>,
): Effect.fn.Return<Pictures, CutError, Scope.Scope> {
  if (connection.hasScope("admin")) {
    yield* lastCheck;
    const { editorAttachments = [] } = yield* connection
      .callOnce("sessions.rewind", { sessionKey: key, entryId }, { scope: "admin", admin: true })
      .pipe(orBusy(key));
    return editorAttachments;
  }
  // Another runtime keeps a conversation of its own, which a fork would leave as it was.
  if (runtimeOf(info) !== "openclaw") return yield* needsAdmin(key, `runs on ${runtimeOf(info)}`);
  const copy = yield* copyBefore(connection, key, entryId);
  yield* lastCheck;
  yield* connection
    .callOnce(
      "sessions.create",
      { ...samePlace(key, info), key, parentSessionKey: copy.sessionKey, fork: true },
      { scope },
    )
    .pipe(
      refusedAs(phrases.tooLargeToFork, () => needsAdmin(key, "is too long to be forked")),
      Effect.catchTag("ScopeMissing", () => needsAdmin(key, "works outside its agent's workspace")),
    );
  return copy.editorAttachments ?? [];
}, Effect.scoped);
