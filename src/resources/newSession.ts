import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import { type GatewayError, type NotFound, type OutcomeUnknown, SessionBusy } from "../domain/errors.js";
import { agentOf, newSessionName } from "../domain/ids.js";
import { choice, decodeInput, invalid, Name } from "../domain/input.js";
import { PermissionMode, type SessionSummary } from "../domain/Session.js";
import { present } from "../domain/values.js";
import type { CallOptions, ConnectionService } from "../gateway/Connection.js";
import { notFound, orNoAgent, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import type { Params, Result } from "../protocol/methods.js";
import { canonicalKey } from "./sessionKey.js";
import { describeSession, findSession } from "./sessions.js";

/** A session to make. */
export interface SessionParams {
  /** Made up unless given. A key that exists gives that session, and never changes its mode. */
  readonly key?: string | undefined;
  readonly agentId?: string | undefined;
  /** Unique on the Gateway. */
  readonly label?: string | undefined;
  readonly model?: string | undefined;
  /** A folder on the Gateway's host. One outside the agent's workspace needs `environment.write`. */
  readonly cwd?: string | undefined;
  /** `guarded` by default. `full` needs `admin`, and `inherit` leaves it to the agent. */
  readonly permissionMode?: PermissionMode | undefined;
}

/** A copy to make of a session. */
export interface ForkOptions {
  /** The id of a user's message: the copy stops before it. */
  readonly before?: string | undefined;
  readonly label?: string | undefined;
  /** `guarded` by default, or `read-only` if the original is. */
  readonly permissionMode?: PermissionMode | undefined;
}

const name = Schema.optional(Name);
const shared = { label: name, permissionMode: Schema.optional(choice(...PermissionMode.literals)) };
const decodeParams = decodeInput(
  Schema.Struct({ ...shared, key: name, agentId: name, model: name, cwd: name }),
  "params",
);
const decodeFork = decodeInput(Schema.Struct({ ...shared, before: name }), "options");

const scope = "session.write";
const optionsFor = (mode: PermissionMode | undefined): CallOptions =>
  mode === "full" ? { scope: "admin", admin: true } : { scope };
const onWire = (mode: PermissionMode) => (mode === "inherit" ? undefined : mode);
const orLabelTaken = refusedAs(phrases.labelTaken, () => invalid("label", "another session has it"));

/** The Gateway has a wording of its own for each method that a busy session refuses. */
export const orBusy = (sessionKey: string) =>
  refusedAs(phrases.sessionBusy, () => {
    const message = `A run is using the session ${sessionKey}. Wait for it, or abort it.`;
    return new SessionBusy({ sessionKey, retryable: true, message });
  });

/** Makes a session, or gives the one that its key names. */
export const callCreate = (
  connection: ConnectionService,
  params: Params<"sessions.create"> & { readonly key: string },
  options: CallOptions,
): Effect.Effect<Result<"sessions.create">, GatewayError | NotFound> =>
  connection.call("sessions.create", params, options).pipe(
    // Another client made it at the same moment.
    Effect.retry({ times: 5, while: ({ message }) => phrases.createdMeanwhile.test(message) }),
    orNoAgent(agentOf(params.key) ?? params.key),
    refusedAs(phrases.badModel, () =>
      invalid("model", "the Gateway has no such model; models.list() gives those that it has"),
    ),
  );

export const createSession = (
  connection: ConnectionService,
  params: SessionParams,
): Effect.Effect<SessionSummary, GatewayError | NotFound> =>
  Effect.gen(function* () {
    const { key: chosen, agentId, permissionMode: mode, ...settings } = yield* decodeParams(params);
    yield* connection.requireScope(scope);
    // With a key of our own, sending the request again makes no second session.
    const key = yield* canonicalKey(connection, chosen ?? newSessionName(), agentId);
    const existing =
      chosen === undefined
        ? undefined
        : yield* Effect.catchTag(describeSession(connection, key, scope), "NotFound", () =>
            Effect.succeed(undefined),
          );
    if (existing !== undefined) {
      const current = existing.permissionMode ?? "inherit";
      if (mode !== undefined && mode !== "inherit" && mode !== current) {
        return yield* invalid(
          "permissionMode",
          `the session ${key} exists as "${current}", which is never changed`,
        );
      }
      if (Object.keys(present(settings)).length === 0) return existing;
    }
    const permissionMode = existing === undefined ? onWire(mode ?? "guarded") : undefined;
    const create = (options: CallOptions) =>
      callCreate(connection, present({ key, permissionMode, ...settings }), options);
    const created = yield* create(optionsFor(permissionMode)).pipe(
      // Only the Gateway knows whether the folder is inside the agent's workspace.
      Effect.catchIf(
        (error) => error._tag === "ScopeMissing" && settings.cwd !== undefined && permissionMode !== "full",
        () => create({ scope: "environment.write", admin: true }),
      ),
      orLabelTaken,
    );
    return yield* describeSession(connection, created.key, scope);
  });

export const forkSession = (
  connection: ConnectionService,
  sessionKey: string,
  options: ForkOptions,
): Effect.Effect<SessionSummary, GatewayError | NotFound | SessionBusy | OutcomeUnknown> =>
  Effect.gen(function* () {
    const { before, label, permissionMode } = yield* decodeFork(options);
    if (permissionMode === "full") yield* connection.requireScope("admin");
    const parent = yield* findSession(connection, sessionKey, scope);
    const mode = permissionMode ?? (parent.permissionMode === "read-only" ? "read-only" : "guarded");
    if (before === undefined) {
      const key = yield* canonicalKey(connection, newSessionName(), parent.agentId);
      const params = present({
        key,
        parentSessionKey: parent.key,
        fork: true,
        label,
        permissionMode: onWire(mode),
      });
      const created = yield* connection
        .callOnce("sessions.create", params, optionsFor(mode))
        .pipe(orBusy(parent.key), orLabelTaken);
      return yield* describeSession(connection, created.key, scope);
    }
    const { sessionKey: key } = yield* connection
      .callOnce("sessions.fork", { sessionKey: parent.key, entryId: before }, { scope })
      .pipe(
        orBusy(parent.key),
        refusedAs(phrases.unknownEntry, () =>
          notFound("message", before, "sessions.messages() gives their ids."),
        ),
        refusedAs(phrases.notUserMessage, () => invalid("before", "expected the id of a user's message")),
      );
    // This method takes no settings. The mode goes first, so that a refused label leaves no unguarded copy.
    yield* connection.call("sessions.patch", { key, permissionMode: onWire(mode) ?? null }, optionsFor(mode));
    if (label !== undefined)
      yield* orLabelTaken(connection.call("sessions.patch", { key, label }, { scope }));
    return yield* describeSession(connection, key, scope);
  });
