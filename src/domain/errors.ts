import * as Predicate from "effect/Predicate";
import * as Schema from "effect/Schema";
import { RunResult } from "./RunResult.js";

const common = {
  /** What went wrong, and what to do next. */
  message: Schema.String,
  /** The cause should pass, and the attempt left no side effects. */
  retryable: Schema.Boolean.pipe(
    Schema.propertySignature,
    Schema.withConstructorDefault(() => false),
  ),
};

/** The Gateway could not be reached, or the connection to it ended for good. */
export class ConnectionFailed extends Schema.TaggedError<ConnectionFailed>()("ConnectionFailed", {
  ...common,
  /** `refused` is a credential that stopped working; `closed` is the client's own layer closing. */
  reason: Schema.Literal("unreachable", "not-a-gateway", "dropped", "timeout", "refused", "closed"),
}) {}

/** The Gateway refused the credential or the device. */
export class AuthFailed extends Schema.TaggedError<AuthFailed>()("AuthFailed", {
  ...common,
  /** The Gateway's own code, such as `AUTH_TOKEN_MISMATCH`. */
  code: Schema.String,
  retryAfterMs: Schema.optional(Schema.Number),
}) {}

/** The Gateway's owner has to approve this device, or its wider scopes, by running `command`. */
export class PairingRequired extends Schema.TaggedError<PairingRequired>()("PairingRequired", {
  ...common,
  requestId: Schema.String,
  command: Schema.String,
  reason: Schema.optional(Schema.String),
}) {}

/** The Gateway speaks another version of the protocol. */
export class ProtocolMismatch extends Schema.TaggedError<ProtocolMismatch>()("ProtocolMismatch", common) {}

/** The client lacks `scope`. Add it to the `scopes` option. */
export class ScopeMissing extends Schema.TaggedError<ScopeMissing>()("ScopeMissing", {
  ...common,
  scope: Schema.String,
}) {}

/** An argument or option is wrong. */
export class InvalidInput extends Schema.TaggedError<InvalidInput>()("InvalidInput", {
  ...common,
  field: Schema.String,
}) {}

/** The Gateway answered a request with an error. */
export class RequestRefused extends Schema.TaggedError<RequestRefused>()("RequestRefused", {
  ...common,
  method: Schema.String,
  code: Schema.String,
  /** The Gateway's finer cause, where it gives one. */
  reason: Schema.optional(Schema.String),
  retryAfterMs: Schema.optional(Schema.Number),
}) {}

/** The Gateway's reply has the wrong shape at `path`. */
export class InvalidReply extends Schema.TaggedError<InvalidReply>()("InvalidReply", {
  ...common,
  method: Schema.String,
  path: Schema.String,
}) {}

/** There is no such thing. */
export class NotFound extends Schema.TaggedError<NotFound>()("NotFound", {
  ...common,
  /** What was looked for, such as `run` or `session`. */
  resource: Schema.String,
  id: Schema.String,
}) {}

/** This Gateway or environment cannot do what was asked. */
export class Unsupported extends Schema.TaggedError<Unsupported>()("Unsupported", {
  ...common,
  feature: Schema.String,
}) {}

/** Another run is using the session. */
export class SessionBusy extends Schema.TaggedError<SessionBusy>()("SessionBusy", {
  ...common,
  sessionKey: Schema.String,
}) {}

/** The run has ended, so it takes no more messages. */
export class RunEnded extends Schema.TaggedError<RunEnded>()("RunEnded", {
  ...common,
  runId: Schema.String,
}) {}

/** A request went out and no answer came, so it may or may not have taken effect. */
export class OutcomeUnknown extends Schema.TaggedError<OutcomeUnknown>()("OutcomeUnknown", {
  ...common,
  /** The Gateway method, such as `tools.invoke`. */
  method: Schema.String,
  runId: Schema.optional(Schema.String),
  sessionKey: Schema.optional(Schema.String),
}) {}

/** The events after a cursor are no longer all there, or it is from another journal. */
export class CursorExpired extends Schema.TaggedError<CursorExpired>()("CursorExpired", {
  ...common,
  cursor: Schema.optional(Schema.String),
}) {}

/** The durable journal's database cannot be read. The run goes on. */
export class JournalUnavailable extends Schema.TaggedError<JournalUnavailable>()(
  "JournalUnavailable",
  common,
) {}

/** A provider could not prepare the run's environment. No run started. */
export class EnvironmentFailed extends Schema.TaggedError<EnvironmentFailed>()("EnvironmentFailed", {
  ...common,
  provider: Schema.String,
}) {}

const ending = { ...common, result: RunResult };

/** The run ended without an answer. `result.error.code` says why. */
export class RunFailed extends Schema.TaggedError<RunFailed>()("RunFailed", ending) {}

/** The agent gave up at a denied call, having changed nothing. `result` has its answer and its `denials`. */
export class RunBlocked extends Schema.TaggedError<RunBlocked>()("RunBlocked", ending) {}

/** Somebody stopped the run. */
export class RunCancelled extends Schema.TaggedError<RunCancelled>()("RunCancelled", ending) {}

/** The run passed its own `timeout`. */
export class RunTimedOut extends Schema.TaggedError<RunTimedOut>()("RunTimedOut", ending) {}

/** The run passed one of its `limits`. */
export class LimitExceeded extends Schema.TaggedError<LimitExceeded>()("LimitExceeded", {
  ...ending,
  limit: Schema.Literal("tokens", "costUsd", "toolCalls"),
}) {}

/** The last answer, `text`, does not fit the `output` schema. */
export class OutputInvalid extends Schema.TaggedError<OutputInvalid>()("OutputInvalid", {
  ...ending,
  text: Schema.String,
  errors: Schema.Array(Schema.String),
}) {}

/** What building the layer can raise. */
export type ConnectError =
  ConnectionFailed | AuthFailed | PairingRequired | ProtocolMismatch | ScopeMissing | InvalidInput;

/** What any call can raise. */
export type GatewayError = ConnectionFailed | ScopeMissing | InvalidInput | RequestRefused | InvalidReply;
/** Its Schema, for an `HttpApi` or a workflow. */
export const GatewayError = Schema.Union(
  ConnectionFailed,
  ScopeMissing,
  InvalidInput,
  RequestRefused,
  InvalidReply,
);

/** What starting a run can raise. */
export type StartError =
  GatewayError | NotFound | Unsupported | SessionBusy | OutcomeUnknown | EnvironmentFailed;
/** Its Schema, for an `HttpApi` or a workflow. */
export const StartError = Schema.Union(
  ...GatewayError.members,
  NotFound,
  Unsupported,
  SessionBusy,
  OutcomeUnknown,
  EnvironmentFailed,
);

/** A run's bad endings. Each holds the `result`. */
export type RunError = RunFailed | RunBlocked | RunCancelled | RunTimedOut | LimitExceeded | OutputInvalid;
/** Its Schema, for an `HttpApi` or a workflow. */
export const RunError = Schema.Union(
  RunFailed,
  RunBlocked,
  RunCancelled,
  RunTimedOut,
  LimitExceeded,
  OutputInvalid,
);

/** What reading events can raise. */
export type EventsError = GatewayError | NotFound | CursorExpired | JournalUnavailable;
/** Its Schema, for an `HttpApi` or a workflow. */
export const EventsError = Schema.Union(...GatewayError.members, NotFound, CursorExpired, JournalUnavailable);

const canPass = [ConnectionFailed, AuthFailed, RequestRefused, SessionBusy, JournalUnavailable] as const;
const canRerun = [EnvironmentFailed, RunFailed, RunCancelled, RunTimedOut, OutputInvalid] as const;
const retryableTags: ReadonlySet<unknown> = new Set([...canPass, ...canRerun].map((error) => error._tag));

/** True only for an SDK error whose cause should pass and that left no side effects. */
export const isRetryable = (error: unknown): boolean =>
  Predicate.isRecord(error) && retryableTags.has(error._tag) && error.retryable === true;
