import type { Connection } from "./state/Connection.js";
import { invalid } from "./state/RefusedCall.js";
import type { Task } from "./state/records.js";
import { findSession } from "./state/Session.js";
import type { World } from "./state/World.js";

const MOST_ROWS = 50;
const STATUS: Readonly<Record<string, string>> = { cancelled: "killed" };

interface Target {
  readonly key?: string;
  readonly agentId?: string;
  readonly sessionId?: string;
  readonly processId?: string;
  readonly instanceId?: string;
}

const rowOf = ({ summary, process, cancel }: Task) => ({
  processId: summary.sourceId,
  instanceId: summary.id,
  name: summary.title,
  status: STATUS[summary.status] ?? summary.status,
  startedAt: summary.startedAt,
  endedAt: summary.endedAt,
  tail: process?.tail ?? "",
  truncated: false,
  canStop: cancel !== undefined,
  exitCode: process?.exitCode,
});

function commandsOf(world: World, { key, agentId }: Target) {
  if (typeof key !== "string") throw invalid("invalid sessions.processes params: key is required");
  const session = findSession(world, key, agentId);
  if (!session) throw invalid(`session not found: ${key}`);
  const tasks = [...world.tasks.values()].filter(
    ({ summary, process }) => process && summary.sessionKey === session.key,
  );
  return { sessionId: session.id, tasks };
}

/** How a Gateway without tasks shows long commands. These methods are not in the schema of 2026.9.6. */
export const processMethods = (
  world: World,
): ReadonlyMap<string, (params: unknown, caller: Connection) => unknown> => {
  function list(params: unknown, caller: Connection): object {
    caller.require("read");
    const { sessionId, tasks } = commandsOf(world, (params ?? {}) as Target);
    const processes = tasks.toReversed().slice(0, MOST_ROWS).map(rowOf);
    return { sessionId, truncated: tasks.length > MOST_ROWS, processes };
  }
  function stop(params: unknown, caller: Connection): object {
    caller.require("write");
    const target = (params ?? {}) as Target;
    const { sessionId, tasks } = commandsOf(world, target);
    if (!target.processId || !target.instanceId || target.sessionId !== sessionId)
      throw invalid("invalid sessions.processes.stop params: the session or the process is not named");
    const cancel = tasks.find(
      ({ summary }) => summary.sourceId === target.processId && summary.id === target.instanceId,
    )?.cancel;
    cancel?.("Stopped.");
    return { requested: cancel !== undefined };
  }
  return new Map(
    world.isNewer && world.options.processes !== false
      ? [
          ["sessions.processes.list", list],
          ["sessions.processes.stop", stop],
        ]
      : [],
  );
};
