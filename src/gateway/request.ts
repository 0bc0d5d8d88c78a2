import * as Duration from "effect/Duration";
import * as Effect from "effect/Effect";
import * as Predicate from "effect/Predicate";
import * as Schedule from "effect/Schedule";
import type * as Tracer from "effect/Tracer";
import type { AppScope } from "../domain/AppScope.js";
import { type GatewayError, InvalidReply, type OutcomeUnknown } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import type { ResponseFrame } from "../protocol/frames.js";
import { checkParams, checkResult } from "../protocol/methods.js";
import { backoff } from "./backoff.js";
import type { ConnectionService, Request } from "./Connection.js";
import type { Channel } from "./channel.js";
import { callError, readRefusal } from "./refusal.js";
import { isAdminOnly, operatorAdmin, scopeMissing, scopeOfMethod } from "./scopes.js";

type CallError = GatewayError | OutcomeUnknown;
type Reply = Effect.Effect<unknown, CallError>;

const defaultTimeoutMs = 60_000;

/** Long enough for a rate limit's minute. A restarting Gateway first drains, for up to five minutes. */
const patienceMs = { usual: 90_000, restarting: 360_000 };

const retryAfter = (error: CallError) => (error._tag === "RequestRefused" && error.retryAfterMs) || 0;

const worthRetrying = (error: CallError, elapsedMs: number): boolean =>
  error._tag === "RequestRefused" &&
  error.retryable &&
  elapsedMs + retryAfter(error) <= patienceMs[error.reason === "gateway-restarting" ? "restarting" : "usual"];

/** Intersected schedules wait for the longest of their delays. */
const refusalBackoff = Schedule.identity<CallError>().pipe(
  Schedule.addDelay(retryAfter),
  Schedule.intersect(Schedule.elapsed),
  Schedule.whileOutput(([error, elapsed]) => worthRetrying(error, Duration.toMillis(elapsed))),
  Schedule.intersect(backoff),
);

/** 2026.8.2 is the oldest Gateway known to accept a `traceparent`. One that does not would refuse the whole frame. */
const takesTraceparent = (version: string): boolean => {
  const [year = 0, month = 0, patch = 0] = version.split(/\D/, 3).map(Number);
  return (year - 2026 || month - 8 || patch - 2) >= 0;
};

const traceparentOf = (span: Tracer.Span, version: string): string | undefined => {
  const header = `00-${span.traceId}-${span.spanId}-${span.sampled ? "01" : "00"}`;
  return takesTraceparent(version) && /^00-[0-9a-f]{32}-[0-9a-f]{16}-/.test(header) ? header : undefined;
};

/** Counting bytes means encoding the text, so that is skipped for a text too short to pass the limit. */
const exceeds = (text: string, bytes: number): boolean =>
  text.length * 3 > bytes && (text.length > bytes || new TextEncoder().encode(text).length > bytes);

const largestField = (params: unknown): string =>
  Object.entries(Predicate.isRecord(params) ? params : {})
    .map(([name, value]) => ({ name, size: JSON.stringify(value)?.length ?? 0 }))
    .sort((a, b) => b.size - a.size)[0]?.name ?? "params";

interface Routes {
  readonly main: Channel;
  readonly admin: Channel | undefined;
  readonly hasScope: (scope: AppScope) => boolean;
  readonly redact: (text: string) => string;
}

/** Everything about a call but the wire: its scope, its params and reply, retries and tracing. */
export const makeRequest = ({ main, admin, hasScope, redact }: Routes): ConnectionService["request"] => {
  let lastId = 0;

  const interpret = (channel: Channel, request: Request, frame: ResponseFrame, span?: Tracer.Span): Reply => {
    const { method, spec } = request;
    if (frame.ok) {
      const mismatch = spec && checkResult(spec, frame.payload);
      if (!mismatch) return Effect.succeed(frame.payload);
      const path = redact(mismatch.path);
      const message = `In the reply to ${method} from Gateway ${channel.hello().server.version}, ${path || "the payload"} ${mismatch.problem}. This SDK may be too old for that Gateway.`;
      return Effect.fail(new InvalidReply({ method, path, message }));
    }
    const refusal = readRefusal(frame, redact);
    // Only the Gateway knows whether these calls need its admin scope. A refused call had no effect, so it can be tried
    // again as admin.
    const mayNeedAdmin = channel === main && (!spec || spec.scope === "dynamic");
    if (mayNeedAdmin && admin && hasScope("admin") && refusal.detail("missingScope") === operatorAdmin) {
      return send(admin, request, span);
    }
    return Effect.fail(callError(method, spec, refusal, channel.hello()));
  };

  const send = (channel: Channel, request: Request, span: Tracer.Span | undefined): Reply =>
    Effect.async<unknown, CallError>((resume) => {
      const { method, params, repeatable, options } = request;
      const { server, policy } = channel.hello();
      const id = String(++lastId);
      const traceparent = span && traceparentOf(span, server.version);
      const text = JSON.stringify({ type: "req", id, method, params: params ?? {}, traceparent });
      if (exceeds(text, policy.maxPayload)) {
        const problem = `this ${method} request is larger than the Gateway's limit of ${policy.maxPayload} bytes`;
        return resume(Effect.fail(invalid(largestField(params), problem)));
      }
      return channel.submit({
        id,
        method,
        text,
        repeatable,
        timeoutMs: options?.timeoutMs ?? defaultTimeoutMs,
        longPoll: options?.longPoll === true,
        reply: (frame) => resume(interpret(channel, request, frame, span)),
        fail: (error) => resume(Effect.fail(error)),
      });
    });

  const sendAndRetry = (channel: Channel, request: Request, span?: Tracer.Span): Reply => {
    const once = send(channel, request, span);
    if (!request.repeatable) return once;
    // Setting a retry schedule up costs more than the call itself, so that is done only after a first refusal.
    return Effect.catchAll(once, (refused) => {
      if (!worthRetrying(refused, 0)) return Effect.fail(refused);
      let attempts = 0;
      return Effect.retry(
        Effect.suspend(() => (attempts++ === 0 ? Effect.fail(refused) : once)),
        refusalBackoff,
      );
    });
  };

  return (request) =>
    Effect.withFiberRuntime((fiber) => {
      const { method, spec, params, options } = request;
      const scope = options?.scope ?? (spec && scopeOfMethod(method, spec.scope));
      if (scope && !hasScope(scope)) return Effect.fail(scopeMissing(scope, method));
      const asAdmin = options?.admin || (spec && isAdminOnly(spec.scope));
      const channel = asAdmin ? (scope === "environment.write" || hasScope("admin")) && admin : main;
      if (!channel) return Effect.fail(scopeMissing("admin", method));

      const mismatch = checkParams(spec ?? { scope: "dynamic" }, params);
      if (mismatch) {
        return Effect.fail(
          invalid(redact(mismatch.path) || "params", `for ${method}, it ${mismatch.problem}`),
        );
      }
      if (!fiber.currentSpan) return sendAndRetry(channel, request);
      return Effect.useSpan(
        `openclaw ${method}`,
        {
          kind: "client",
          attributes: { "rpc.system": "openclaw", "rpc.method": method },
          captureStackTrace: false,
        },
        (span) => sendAndRetry(channel, request, span),
      );
    });
};
