import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { OpenClawCore } from "../Core.js";
import { isHeldId } from "../companion/protocol.js";
import { type ApprovalOutcome, type ApprovalSummary, Decision } from "../domain/Approval.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { choice, decodeInput, invalid, Name } from "../domain/input.js";
import { present } from "../domain/values.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import type { ApprovalRequested, ApprovalSnapshot } from "../protocol/generated/types.js";
import { sendDecision } from "../resources/answers.js";
import { approvalOutcome, approvalSummary, fromSnapshot } from "../resources/approvals.js";
import { callCompanion, heldApproval } from "../resources/companion.js";
import { type RequestFilter, requestFilter } from "../resources/requestFilter.js";

/** A person's answer to an approval. */
export interface ApprovalResponse {
  /** `allow-always` holds for the whole agent, in every session. */
  readonly decision: Decision;
  /** The session that this person may answer for. Another session's request is `NotFound`. */
  readonly sessionKey?: string | undefined;
  /** Kept in the span. With the companion, the model reads that of a denial. */
  readonly reason?: string | undefined;
}

/** What came of an answer. The first one wins. */
export interface ApprovalReceipt {
  /** False if the request had already ended. */
  readonly applied: boolean;
  readonly status: ApprovalOutcome;
}

/** A request for permission, as it stood when it was read. One that has ended no longer names its run. */
export interface Approval extends ApprovalSummary {
  readonly status: "pending" | ApprovalOutcome;
  respond(response: ApprovalResponse): Effect.Effect<ApprovalReceipt, GatewayError | NotFound>;
}

/** The approvals of runs that this device started, for a person to answer. Needs `approval.respond`. */
export interface ApprovalsService {
  /** The pending ones, oldest first. */
  list(filter?: RequestFilter): Effect.Effect<ReadonlyArray<Approval>, GatewayError>;
  /** Finds one that has ended, too. */
  get(approvalId: string): Effect.Effect<Approval, GatewayError | NotFound>;
  /** A decision that is not on offer is `InvalidInput`, and leaves the request open. */
  respond(
    approvalId: string,
    response: ApprovalResponse,
  ): Effect.Effect<ApprovalReceipt, GatewayError | NotFound>;
}

const decodeId = decodeInput(Name, "approvalId");
const decodeResponse = decodeInput(
  Schema.Struct({
    decision: choice(...Decision.literals),
    sessionKey: Schema.optional(Name),
    reason: Schema.optional(Schema.String),
  }),
  "response",
);

const noApproval = (id: string): NotFound =>
  notFound("approval", id, "Only the device that started a run sees its approvals.");

const make = Effect.gen(function* () {
  const { connection } = yield* OpenClawCore;
  /** The calls that the companion holds. A Gateway without it refuses the method. */
  const readHeld = (id?: string): Effect.Effect<ReadonlyArray<Approval>, GatewayError> =>
    callCompanion(connection, "approvals", { id }, "approval.respond").pipe(
      Effect.map(({ approvals }) =>
        approvals.map(
          ({ call, ending }): Approval => ({
            ...heldApproval(call),
            status: ending?.status ?? "pending",
            respond: (response) => respond(call.id, response),
          }),
        ),
      ),
      Effect.catchIf(
        (error) => error._tag !== "ConnectionFailed",
        () => Effect.succeed([]),
      ),
    );

  const readPending = Effect.map(
    Effect.all([connection.call("exec.approval.list", {}), connection.call("plugin.approval.list", {})], {
      concurrency: 2,
    }),
    (lists) => lists.flat().sort((a, b) => a.createdAtMs - b.createdAtMs),
  );

  const readSnapshot = (id: string) =>
    connection.call("approval.get", { id }).pipe(
      Effect.map(({ approval }) => approval),
      refusedAs(/^APPROVAL_NOT_FOUND$/, () => noApproval(id)),
    );

  const handle = (requested: ApprovalRequested, snapshot?: ApprovalSnapshot): Approval => ({
    ...present(approvalSummary(requested, snapshot?.presentation)),
    status: (snapshot && approvalOutcome(snapshot)) ?? "pending",
    respond: (response) => respond(requested.id, response),
  });

  const get: ApprovalsService["get"] = (approvalId) =>
    Effect.gen(function* () {
      const id = yield* decodeId(approvalId);
      if (isHeldId(id)) return (yield* readHeld(id))[0] ?? (yield* noApproval(id));
      const requested = (yield* readPending).find((request) => request.id === id);
      const snapshot = yield* readSnapshot(id);

      return handle(requested ?? fromSnapshot(snapshot), snapshot);
    });

  const respond: ApprovalsService["respond"] = (approvalId, response) =>
    Effect.gen(function* () {
      const { decision, sessionKey, reason } = yield* decodeResponse(response);
      const isTheirs = yield* requestFilter(connection, { sessionKey });
      const request = yield* get(approvalId);
      if (!isTheirs(request)) return yield* noApproval(request.id);
      if (request.status !== "pending") return { applied: false, status: request.status };
      yield* Effect.annotateCurrentSpan(
        present({
          "openclaw.approval.id": request.id,
          "openclaw.approval.decision": decision,
          "openclaw.approval.reason": reason && connection.redact(reason),
        }),
      );
      if (isHeldId(request.id)) {
        if (decision === "allow-always")
          return yield* invalid("decision", "this request offers only allow-once, deny");
        const { applied, ending } = yield* callCompanion(
          connection,
          "decide",
          { id: request.id, allow: decision !== "deny", reason },
          "approval.respond",
        );
        return { applied, status: ending.status };
      }
      const { applied, approval } = yield* sendDecision(connection, request, decision).pipe(
        refusedAs(/^APPROVAL_NOT_FOUND$/, () => noApproval(request.id)),
      );
      // The reply to an answer is never pending.
      return { applied, status: approvalOutcome(approval) as ApprovalOutcome };
    }).pipe(Effect.withSpan("openclaw approvals.respond", { captureStackTrace: false }));

  return Approvals.of({
    list: (filter = {}) =>
      Effect.gen(function* () {
        const matches = yield* requestFilter(connection, filter);
        const pending = (yield* readPending).filter((requested) => matches(approvalSummary(requested)));
        const approvals = yield* Effect.forEach(pending, (requested) =>
          // Only its snapshot says which decisions a plugin offers.
          requested.request.allowedDecisions
            ? Effect.succeed(handle(requested))
            : readSnapshot(requested.id).pipe(
                Effect.map((snapshot) => handle(requested, snapshot)),
                Effect.catchTag("NotFound", () => Effect.succeed(undefined)),
              ),
        );
        const held = (yield* readHeld()).filter(matches);
        return [...approvals, ...held].filter(
          (approval): approval is Approval => approval?.status === "pending",
        );
      }),
    get,
    respond,
  });
});

/**
 * The `approvals` namespace.
 *
 * @example
 * import { Approvals } from "@openclaw/sdk";
 * import { Effect } from "effect";
 * const program = Effect.flatMap(Approvals, (approvals) => approvals.list());
 */
export class Approvals extends Context.Tag("@openclaw/sdk/Approvals")<Approvals, ApprovalsService>() {
  static readonly layer: Layer.Layer<Approvals, never, OpenClawCore> = Layer.effect(Approvals, make);
}
