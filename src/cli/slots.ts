// The Gateway runs a fixed number of turns at once, and a turn keeps its slot while it waits for a person or for an app.

import * as Effect from "effect/Effect";
import { isRecord } from "effect/Predicate";
import type { ConnectionService } from "../gateway/Connection.js";
import { lanes } from "../node/gatewaySettings.js";
import { setupCommand } from "../resources/companion.js";
import type { Finding } from "./findings.js";

const readLanes = {
  method: "diagnostics.lanes",
  spec: { scope: "operator.read" },
  params: {},
  repeatable: true,
  options: { scope: "agent.run" },
} as const;

/** Asks the running Gateway, because a setting that it has yet to load would prove nothing. */
export const slotsFindings = (connection: ConnectionService): Effect.Effect<ReadonlyArray<Finding>> =>
  Effect.match(connection.request(readLanes), {
    onFailure: ({ message }) => [{ topic: "Slots", state: `unknown. ${message}` }],
    onSuccess: (reply) => {
      const reported = isRecord(reply) && Array.isArray(reply.lanes) ? reply.lanes.filter(isRecord) : [];
      return lanes.map(({ lane, of, path, slots }): Finding => {
        const topic = `Slots for ${of}`;
        const { maxConcurrent, activeCount, queuedCount } = reported.find((one) => one.lane === lane) ?? {};
        if (typeof maxConcurrent !== "number")
          return { topic, state: "unknown, as this Gateway does not report them" };
        const state = `${activeCount} of ${maxConcurrent} in use, and ${queuedCount} waiting for one`;
        const next = `${maxConcurrent} unanswered approvals would stop all other ${of}. Run \`${setupCommand}\` on the Gateway's host, or set ${path.join(".")} to ${slots}.`;
        return maxConcurrent < slots ? { topic, state, next } : { topic, state };
      });
    },
  });
