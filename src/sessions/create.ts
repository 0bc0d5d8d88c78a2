import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { GatewayKnowledge } from "../confinement/capabilities.js";
import { needsLeaf } from "../confinement/choose.js";
import type { LeafArchiver } from "../confinement/LeafArchiver.js";
import { checkDepth, createParent, leafParams } from "../confinement/leaves.js";
import { candidatesOf, type ModelChoice, modelParams } from "../confinement/models.js";
import { type GatewayError, type NotFound, SessionBusy, type Unsupported } from "../domain/errors.js";
import { agentOf, leafName, newSessionName, sessionKeyOf } from "../domain/ids.js";
import { choice, decodeInput, invalid, Name } from "../domain/input.js";
import { type Isolation, PermissionMode, type Runtime, type SessionSummary } from "../domain/Session.js";
import { present } from "../domain/values.js";
import type { CallOptions, ConnectionService } from "../gateway/Connection.js";
import { orNoAgent, refusedAs } from "../gateway/notFound.js";
import { phrases } from "../gateway/phrases.js";
import type { Params, Result } from "../protocol/methods.js";
import { privateFolder } from "../resources/privateFolder.js";
import { canonicalKey, checkSpelling } from "../resources/sessionKey.js";
import { describeSession } from "../resources/sessions.js";

/** A session to make. */
export interface SessionParams {
  /** Made up unless given. A key that exists gives that session, and never changes its mode. */
  readonly key?: string | undefined;
  readonly agentId?: string | undefined;
  /** Unique on the Gateway. */
  readonly label?: string | undefined;
  readonly model?: string | undefined;
  /** Pins the session to a runtime. The default is the one that the Gateway gives the model. */
  readonly runtime?: Runtime | undefined;
  /** A folder on the Gateway's host. One outside the agent's workspace needs `environment.write`. */
  readonly cwd?: string | undefined;
  /** `guarded` by default. `full` needs `admin`, and `inherit` leaves it to the agent. */
  readonly permissionMode?: PermissionMode | undefined;
  /** With `none`, a session without a `key` is not made a leaf on an open Gateway. */
  readonly isolation?: Isolation | undefined;
}

const name = Schema.optional(Name);
export const shared = { label: name, permissionMode: Schema.optional(choice(...PermissionMode.literals)) };
const decodeParams = decodeInput(
  Schema.Struct({
    ...shared,
    key: name,
    agentId: name,
    model: name,
    runtime: name,
    cwd: name,
    isolation: Schema.optional(choice("confined", "none")),
  }),
  "params",
);

const scope = "session.write";
export const optionsFor = (mode: PermissionMode | undefined): CallOptions =>
  mode === "full" ? { scope: "admin", admin: true } : { scope };
export const onWire = (mode: PermissionMode) => (mode === "inherit" ? undefined : mode);
export const orLabelTaken = refusedAs(phrases.labelTaken, () => invalid("label", "another session has it"));

/** The Gateway has a wording of its own for each method that a busy session refuses. */
export const busySession = (sessionKey: string): SessionBusy =>
  new SessionBusy({
    sessionKey,
    retryable: true,
    message: `A run is using the session ${sessionKey}. Wait for it, or abort it.`,
  });

export const orBusy = (sessionKey: string) => refusedAs(phrases.sessionBusy, () => busySession(sessionKey));

const isOrphan = ({ message }: GatewayError): boolean => phrases.unknownParent.test(message);

/** What making a session needs of its Gateway. */
export interface SessionHost extends GatewayKnowledge {
  readonly archiver: LeafArchiver;
}

/** Makes up the key of a new session, as a leaf's where that is needed. */
export const newKey = Effect.fnUntraced(function* (
  host: SessionHost,
  wanted: ModelChoice & Pick<SessionParams, "agentId" | "isolation"> & { readonly mode: PermissionMode },
): Effect.fn.Return<string, GatewayError> {
  const name = newSessionName();
  const agentId = agentOf(yield* canonicalKey(host.connection, name, wanted.agentId)) as string;
  const candidates = yield* candidatesOf(host, agentId, wanted, scope);
  const asLeaf = needsLeaf(yield* host.capabilities(scope), { ...wanted, agentId, candidates });
  return sessionKeyOf(agentId, asLeaf ? leafName(name) : name);
});

/** Makes a session, or gives the one that its key names. */
export const callCreate = (
  connection: ConnectionService,
  params: Params<"sessions.create"> & { readonly key: string },
  options: CallOptions,
): Effect.Effect<Result<"sessions.create">, GatewayError | NotFound | Unsupported> =>
  connection.call("sessions.create", { ...leafParams(params.key), ...params }, options).pipe(
    Effect.tapError((error) =>
      isOrphan(error) ? createParent(connection, params.key, options.scope) : Effect.void,
    ),
    // Another client made it at the same moment.
    Effect.retry({
      times: 5,
      while: (error) => isOrphan(error) || phrases.createdMeanwhile.test(error.message),
    }),
    Effect.tap(({ entry }) => checkDepth(params.key, entry?.spawnDepth)),
    orNoAgent(agentOf(params.key) ?? params.key),
    refusedAs(phrases.badModel, () =>
      invalid("model", "the Gateway has no such model; models.list() gives those that it has"),
    ),
    refusedAs(phrases.badRuntime, () =>
      invalid("runtime", `the Gateway cannot run ${params.model} on "${params.agentRuntime}"`),
    ),
  );

export const createSession = (
  host: SessionHost,
  params: SessionParams,
  byDefault: Isolation | undefined,
): Effect.Effect<SessionSummary, GatewayError | NotFound | Unsupported> =>
  Effect.gen(function* () {
    const {
      key: chosen,
      agentId,
      permissionMode: mode,
      isolation = byDefault,
      runtime,
      ...settings
    } = yield* decodeParams(params);
    const { connection } = host;
    if (chosen !== undefined) yield* checkSpelling(chosen);
    yield* connection.requireScope(scope);
    // With a key of our own, sending the request again makes no second session.
    const key = yield* chosen === undefined
      ? newKey(host, { agentId, isolation, runtime, model: settings.model, mode: mode ?? "guarded" })
      : canonicalKey(connection, chosen, agentId);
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
      if (Object.keys(present({ ...settings, runtime })).length === 0) return existing;
    }
    const permissionMode = existing === undefined ? onWire(mode ?? "guarded") : undefined;
    const folder = existing === undefined && settings.cwd === undefined ? privateFolder(key) : {};
    if (existing) yield* host.archiver.wake(key);
    const choice = { runtime, model: settings.model ?? (runtime && existing?.model) };
    const model = yield* modelParams(host, agentOf(key) as string, choice, scope);
    const create = (options: CallOptions) =>
      callCreate(
        connection,
        { ...present({ permissionMode, ...folder, ...settings, ...model }), key },
        options,
      );
    const created = yield* create(optionsFor(permissionMode)).pipe(
      // Only the Gateway knows whether the folder is inside the agent's workspace.
      Effect.catchIf(
        (error) => error._tag === "ScopeMissing" && settings.cwd !== undefined && permissionMode !== "full",
        () => create({ scope: "environment.write", admin: true }),
      ),
      orLabelTaken,
    );
    yield* host.archiver.later(key);
    return yield* describeSession(connection, created.key, scope);
  });
