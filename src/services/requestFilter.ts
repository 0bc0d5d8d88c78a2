import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { Core } from "../Core.js";
import type { GatewayError } from "../domain/errors.js";
import { isOwnRunId } from "../domain/ids.js";
import { decodeInput, Name } from "../domain/input.js";
import { present } from "../domain/values.js";
import { canonicalKey } from "../resources/sessionKey.js";
import { nothingKept, readSnapshot } from "../runs/reading.js";
import { isSameId, runIdOf } from "../runs/record/turns.js";

/** Whose approvals or questions. A `RunRef` fits. */
export interface RequestFilter {
  readonly runId?: string | undefined;
  readonly sessionKey?: string | undefined;
}

const decodeFilter = decodeInput(
  Schema.Struct({ runId: Schema.optional(Name), sessionKey: Schema.optional(Name) }),
  "filter",
);

/** Keeps the requests that fit, each under the id of its run. */
type Select = <Request extends RequestFilter>(
  requests: ReadonlyArray<Request>,
) => Effect.Effect<ReadonlyArray<Request>, GatewayError>;

/** The selection for a caller's filter. A request that names no session or run belongs to none. */
export const requestFilter = Effect.fnUntraced(function* (
  { connection, engine }: Core,
  filter: RequestFilter,
): Effect.fn.Return<Select, GatewayError> {
  const given = yield* decodeFilter(filter);
  yield* connection.requireScope("approval.respond");
  const runId = given.runId?.toLowerCase();
  const sessionKey = given.sessionKey && (yield* canonicalKey(connection, given.sessionKey));

  /** The Gateway gives a continuation an id of its own, so only the run's session says whose that is. */
  const isContinuation = (wanted: string, request: RequestFilter): Effect.Effect<boolean, GatewayError> =>
    Effect.gen(function* () {
      const ref = yield* engine.locate(sessionKey ? { runId: wanted, sessionKey } : wanted);
      if (ref.sessionKey !== request.sessionKey) return false;
      const how = {
        scope: "approval.respond",
        kept: nothingKept,
        heard: { id: wanted },
        workKnown: 0,
      } as const;
      const { turns } = yield* readSnapshot(connection, ref, how);
      return turns.some(({ wireId }) => isSameId(wireId, request.runId ?? ""));
    }).pipe(Effect.catchTag("NotFound", () => Effect.succeed(false)));

  const ownerOf = (request: RequestFilter): Effect.Effect<string | undefined, GatewayError> => {
    const named = request.runId && runIdOf(request.runId);
    return runId === undefined || !named || named.toLowerCase() === runId || isOwnRunId(named)
      ? Effect.succeed(named)
      : Effect.map(isContinuation(runId, request), (isOwn) => (isOwn ? runId : named));
  };

  return (requests) =>
    Effect.forEach(
      requests.filter((request) => sessionKey === undefined || request.sessionKey === sessionKey),
      (request) =>
        Effect.map(ownerOf(request), (owner) =>
          runId === undefined || owner?.toLowerCase() === runId
            ? [present({ ...request, runId: owner })]
            : [],
        ),
    ).pipe(Effect.map((found) => found.flat()));
});
