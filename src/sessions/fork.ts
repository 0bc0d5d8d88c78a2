import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { checkDepth, leafParams } from "../confinement/leaves.js";
import type { GatewayError } from "../domain/errors.js";
import { endUserOf, isLeafKey, leafName, newSessionName, sessionKeyFor } from "../domain/ids.js";
import { decodeInput, Name } from "../domain/input.js";
import type { Isolation, PermissionMode, SessionSummary } from "../domain/Session.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import type { Params } from "../protocol/methods.js";
import { readState } from "../resources/history.js";
import { privateFolder } from "../resources/privateFolder.js";
import { canonicalKey } from "../resources/sessionKey.js";
import { describeSession, findSession } from "../resources/sessions.js";
import { newKey, onWire, optionsFor, orBusy, orLabelTaken, type SessionHost, shared } from "./create.js";
import { copyBefore } from "./cut.js";

/** A copy to make of a session. */
export interface ForkOptions {
  /** The id of a user's message: the copy stops before it. */
  readonly before?: string | undefined;
  readonly label?: string | undefined;
  /** `guarded` by default, or `read-only` if the original is. */
  readonly permissionMode?: PermissionMode | undefined;
}

const decodeFork = decodeInput(Schema.Struct({ ...shared, before: Schema.optional(Name) }), "options");
const scope = "session.write";

/** The Gateway would give the copy the agent's whole workspace. */
const placeLike = Effect.fnUntraced(function* (
  connection: ConnectionService,
  source: SessionSummary,
): Effect.fn.Return<Partial<Params<"sessions.create">>, GatewayError> {
  const { worktree, sessionRoot } = (yield* readState(connection, source.key, scope)).info;
  if (!worktree) return present({ cwd: sessionRoot ?? undefined });
  return worktree.repoRoot?.includes("/worktree-sources/empty/")
    ? { worktree: true, worktreeSource: "empty" }
    : present({ worktree: true, cwd: worktree.repoRoot, worktreeBaseRef: worktree.branch });
});

/** Copies a session into one that is as confined. */
export const forkSession = Effect.fnUntraced(function* (
  host: SessionHost,
  sessionKey: string,
  options: ForkOptions,
  isolation: Isolation | undefined,
) {
  const { connection } = host;
  const { before, label, permissionMode } = yield* decodeFork(options);
  if (permissionMode === "full") yield* connection.requireScope("admin");
  const source = yield* findSession(connection, sessionKey, scope);
  const mode = permissionMode ?? (source.permissionMode === "read-only" ? "read-only" : "guarded");
  const { agentId, model } = source;
  const key = yield* endUserOf(source.key)
    ? canonicalKey(connection, sessionKeyFor(newSessionName()), agentId)
    : isLeafKey(source.key)
      ? canonicalKey(connection, leafName(newSessionName()), agentId)
      : newKey(host, { agentId, model, mode, isolation });
  const params = present({
    ...leafParams(key),
    ...(endUserOf(key) ? privateFolder(key) : yield* placeLike(connection, source)),
    key,
    parentSessionKey:
      before === undefined ? source.key : (yield* copyBefore(connection, source.key, before)).sessionKey,
    fork: true,
    label,
    permissionMode: onWire(mode),
  });
  const { entry } = yield* connection.callOnce("sessions.create", params, optionsFor(mode)).pipe(
    Effect.catchIf(
      (error) => error._tag === "ScopeMissing" && params.cwd !== undefined,
      () => connection.callOnce("sessions.create", params, { scope: "environment.write", admin: true }),
    ),
    orBusy(source.key),
    orLabelTaken,
  );
  yield* checkDepth(key, entry?.spawnDepth);
  yield* host.archiver.later(key);
  return yield* describeSession(connection, key, scope);
}, Effect.scoped);
