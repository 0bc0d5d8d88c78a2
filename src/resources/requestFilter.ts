import * as Effect from "effect/Effect";
import * as Schema from "effect/Schema";
import type { GatewayError } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { canonicalKey } from "./sessionKey.js";

/** Whose approvals or questions. A `RunRef` fits. */
export interface RequestFilter {
  readonly runId?: string | undefined;
  readonly sessionKey?: string | undefined;
}

const decodeFilter = decodeInput(
  Schema.Struct({ runId: Schema.optional(Name), sessionKey: Schema.optional(Name) }),
  "filter",
);

/** The test for a caller's filter. A request that names no session or run belongs to none. */
export const requestFilter = (
  connection: ConnectionService,
  filter: RequestFilter,
): Effect.Effect<(request: RequestFilter) => boolean, GatewayError> =>
  Effect.gen(function* () {
    const { runId, sessionKey } = yield* decodeFilter(filter);
    yield* connection.requireScope("approval.respond");
    const key = sessionKey === undefined ? undefined : yield* canonicalKey(connection, sessionKey);
    return (request) =>
      (runId === undefined || request.runId?.toLowerCase() === runId.toLowerCase()) &&
      (key === undefined || request.sessionKey === key);
  });
