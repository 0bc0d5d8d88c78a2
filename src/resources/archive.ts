import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import { isLeafKey } from "../domain/ids.js";
import { present } from "../domain/values.js";
import type { CallOptions, ConnectionService } from "../gateway/Connection.js";

/** The label that tells a leaf which the app archived from one which the SDK archived only to keep it. */
const byTheApp = "Archived";

/**
 * A leaf is "parked" when the SDK has archived it only so that the Gateway does not delete it. The app sees it as an
 * idle session.
 */
export const isParked = (
  key: string,
  {
    archived,
    category,
  }: { readonly archived?: boolean | undefined; readonly category?: string | null | undefined },
): boolean => archived === true && isLeafKey(key) && category !== byTheApp;

/**
 * Archives or restores a session. Its id is sent too, so that a new session with the same key is not changed by
 * mistake.
 */
export const setArchived = (
  connection: ConnectionService,
  { key, sessionId }: { readonly key: string; readonly sessionId?: string | undefined },
  archived: boolean,
  options: CallOptions,
): Effect.Effect<void, GatewayError> =>
  Effect.asVoid(
    connection.call(
      "sessions.patch",
      {
        ...present({ key, expectedSessionId: sessionId, archived }),
        ...(isLeafKey(key) && { category: archived ? byTheApp : null }),
      },
      options,
    ),
  );
