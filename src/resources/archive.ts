import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import { isLeafKey } from "../domain/ids.js";
import { present } from "../domain/values.js";
import type { CallOptions, ConnectionService } from "../gateway/Connection.js";

/** Tells a leaf that the app archived from one that is only parked. */
const byTheApp = "Archived";

/** A parked leaf is archived only so that the Gateway keeps it. To the app it is as any idle session. */
export const isParked = (
  key: string,
  {
    archived,
    category,
  }: { readonly archived?: boolean | undefined; readonly category?: string | null | undefined },
): boolean => archived === true && isLeafKey(key) && category !== byTheApp;

/** The id keeps the change from a session that has taken the key since. */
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
