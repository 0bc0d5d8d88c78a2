import * as Context from "effect/Context";
import * as Effect from "effect/Effect";
import * as Layer from "effect/Layer";
import * as Schema from "effect/Schema";
import { OpenClawCore } from "../Core.js";
import { type ApprovalOutcome, type ApprovalSummary, Decision } from "../domain/Approval.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { choice, decodeInput, Name } from "../domain/input.js";
import type { RunRef } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import { notFound, refusedAs } from "../gateway/notFound.js";
import type { ApprovalRequested, ApprovalSnapshot } from "../protocol/generated/types.js";
import { type Answerable, companionApproval, gatewayApproval } from "../resources/answers.js";
import { approvalOutcome, approvalSummary, fromSnapshot } from "../resources/approvals.js";
import { callCompanion } from "../resources/companion.js";
import { type RequestFilter, requestFilter } from "./requestFilter.js";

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
  /** The runs that wait for an approval which only another device can give. Without the companion, none are known. */
  waitingElsewhere(): Effect.Effect<ReadonlyArray<RunRef>, GatewayError>;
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
  const core = yield* OpenClawCore;
  const { connection } = core;

  const handle = ({ summary, answer }: Answerable, status: Approval["status"]): Approval => ({
    ...present(summary),
    status,
    respond: (response) =>
      Effect.gen(function* () {
        const { decision, sessionKey, reason } = yield* decodeResponse(response);
        const select = yield* requestFilter(core, { sessionKey });
        if ((yield* select([summary])).length === 0) return yield* noApproval(summary.id);
        if (status !== "pending") return { applied: false, status };
        yield* Effect.annotateCurrentSpan(
          present({
            "openclaw.approval.id": summary.id,
            "openclaw.approval.decision": decision,
            "openclaw.approval.reason": reason && connection.redact(reason),
          }),
        );
        const receipt = yield* answer({ decision, reason }).pipe(
          refusedAs(/^APPROVAL_NOT_FOUND$/, () => noApproval(summary.id)),
        );
        return { applied: receipt.applied, status: receipt.status };
      }).pipe(Effect.withSpan("openclaw approvals.respond", { captureStackTrace: false })),
  });

  /** A Gateway without the companion refuses the method. */
  const askCompanion = (id?: string) =>
    callCompanion(connection, "approvals", { id }, "approval.respond").pipe(
      Effect.catchIf(
        (error) => error._tag !== "ConnectionFailed",
        () => Effect.succeed({ approvals: [], elsewhere: [] }),
      ),
    );

  /** The calls that the companion holds. */
  const readHeld = (id?: string): Effect.Effect<ReadonlyArray<Approval>, GatewayError> =>
    Effect.map(askCompanion(id), ({ approvals }) =>
      approvals.map(({ call, ending }) =>
        handle(companionApproval(connection, call), ending?.status ?? "pending"),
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

  const ofGateway = (requested: ApprovalRequested, snapshot?: ApprovalSnapshot): Approval =>
    handle(
      gatewayApproval(connection, approvalSummary(requested, snapshot?.presentation)),
      (snapshot && approvalOutcome(snapshot)) ?? "pending",
    );

  const get: ApprovalsService["get"] = (approvalId) =>
    Effect.gen(function* () {
      const id = yield* decodeId(approvalId);
      const [held] = yield* readHeld(id);
      if (held) return held;
      const requested = (yield* readPending).find((request) => request.id === id);
      const snapshot = yield* readSnapshot(id);
      return ofGateway(requested ?? fromSnapshot(snapshot), snapshot);
    });

  const respond: ApprovalsService["respond"] = (approvalId, response) =>
    Effect.andThen(decodeResponse(response), get(approvalId)).pipe(
      Effect.flatMap((approval) => approval.respond(response)),
    );

  return Approvals.of({
    list: (filter = {}) =>
      Effect.gen(function* () {
        const select = yield* requestFilter(core, filter);
        const approvals = yield* Effect.forEach(yield* readPending, (requested) =>
          // Only its snapshot says which decisions a plugin offers.
          requested.request.allowedDecisions
            ? Effect.succeed(ofGateway(requested))
            : readSnapshot(requested.id).pipe(
                Effect.map((snapshot) => ofGateway(requested, snapshot)),
                Effect.catchTag("NotFound", () => Effect.succeed(undefined)),
              ),
        );
        const known = [...approvals, ...(yield* readHeld())];
        return yield* select(
          known.filter((approval): approval is Approval => approval?.status === "pending"),
        );
      }),
    waitingElsewhere: () =>
      connection.requireScope("approval.respond").pipe(
        Effect.andThen(askCompanion()),
        Effect.map(({ elsewhere }) => elsewhere),
      ),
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
