import * as Predicate from "effect/Predicate";
import { AppScope } from "../domain/AppScope.js";
import { RequestRefused, type ScopeMissing } from "../domain/errors.js";
import type { ResponseFrame } from "../protocol/frames.js";
import type { MethodSpec, Result } from "../protocol/methods.js";
import { phrases } from "./phrases.js";
import { operatorAdmin, scopeMissing, scopeNeeding } from "./scopes.js";
import { unsupportedCode } from "./unsupported.js";

/** An error reply, with its text made safe to show. */
export interface ErrorReply {
  readonly code: string;
  readonly message: string;
  readonly retryable: boolean;
  readonly retryAfterMs: number | undefined;
  /** A text field of the error's `details`. */
  readonly detail: (name: string) => string | undefined;
  /** The reply reports a run that failed, not a request that was turned away. */
  readonly runEnded: boolean;
}

const fieldsOf = (value: unknown): Record<string, unknown> => (Predicate.isRecord(value) ? value : {});

export const readRefusal = (frame: ResponseFrame, redact: (text: string) => string): ErrorReply => {
  const text = (value: unknown) => (typeof value === "string" ? redact(value).slice(0, 2000) : undefined);
  const { code, message, details, retryable, retryAfterMs } = fieldsOf(frame.error);
  return {
    code: text(code) ?? "UNKNOWN",
    message: text(message) ?? "no reason was given",
    retryable: retryable === true,
    retryAfterMs: typeof retryAfterMs === "number" && retryAfterMs >= 0 ? retryAfterMs : undefined,
    detail: (name) => text(fieldsOf(details)[name]),
    runEnded: fieldsOf(frame.payload).runId !== undefined,
  };
};

/** The error for a refused call. `spec` is absent for a method that the schema lacks. */
export const callError = (
  method: string,
  spec: MethodSpec | undefined,
  refusal: ErrorReply,
  hello: Result<"connect">,
): RequestRefused | ScopeMissing => {
  const { code, message, detail, retryAfterMs, runEnded } = refusal;
  const unsupported = (problem: string, reason?: string) =>
    new RequestRefused({
      method,
      code: unsupportedCode,
      reason,
      message: `OpenClaw Gateway ${hello.server.version} ${problem}. Use a version of the Gateway that does.`,
    });

  const missing = detail("missingScope") ?? phrases.missingScope.exec(message)?.[1];
  // To a client without admin, an unknown method looks like one that needs admin.
  const unlisted = missing === operatorAdmin && !hello.features.methods.includes(method);
  if (unlisted || phrases.unknownMethod.test(message)) {
    return unsupported(`does not offer ${method}${unlisted && !spec ? " to a client without admin" : ""}`);
  }
  if (missing) {
    const scope = missing === operatorAdmin ? "admin" : scopeNeeding(missing, AppScope.literals);
    return scopeMissing(scope ?? "admin", `This call of ${method}`);
  }
  // The params passed our schema, so it is the Gateway that is older.
  if (spec?.params && phrases.onlyUnknownParams.test(message)) {
    const params = [...message.matchAll(/'([^']+)'/g)].map((match) => match[1]).join(", ");
    return unsupported(`does not take ${params} in ${method}`, params);
  }
  if (method.endsWith(".abort") && phrases.otherDevice.test(message)) {
    return new RequestRefused({
      method,
      code,
      reason: "other-device",
      message:
        "Another device started this run, so the Gateway does not let this one stop it. Stop it from that device, or connect with the admin scope.",
    });
  }
  return new RequestRefused({
    method,
    code,
    reason: runEnded ? "run-ended" : (detail("reason") ?? detail("type") ?? detail("code")),
    // Adding an agent makes the Gateway rebuild what every starting run needs.
    retryable: (refusal.retryable || phrases.superseded.test(message)) && !runEnded,
    retryAfterMs,
    message: `The Gateway refused ${method}: ${message}`,
  });
};
