import * as Effect from "effect/Effect";
import type { GatewayError } from "../../domain/errors.js";
import { stripMarks } from "../../domain/marks.js";
import type { ConnectionService } from "../../gateway/Connection.js";
import { type History, readHistory } from "../../resources/history.js";
import { textOf } from "../../resources/rows.js";
import { quoteStopped } from "../../resources/stoppedAnswer.js";

/** What to add to a prompt, if the session ends in an answer that was stopped halfway. */
export const stoppedAnswerIn = (
  connection: ConnectionService,
  sessionKey: string,
  state: History | undefined,
): Effect.Effect<string, GatewayError> =>
  state?.endsInStoppedAnswer
    ? Effect.map(
        readHistory(connection, sessionKey, { scope: "agent.run", until: () => true }),
        ({ rows }) => {
          const last = rows.at(-1);
          return last?.openclawAbort ? quoteStopped(stripMarks(textOf(last))) : "";
        },
      )
    : Effect.succeed("");
