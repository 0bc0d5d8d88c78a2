import * as Effect from "effect/Effect";
import { checkDepth } from "../../confinement/leaves.js";
import { modelParams, runtimeOf } from "../../confinement/models.js";
import { type GatewayError, type NotFound, Unsupported } from "../../domain/errors.js";
import { agentOf } from "../../domain/ids.js";
import { invalid } from "../../domain/input.js";
import type { CallOptions, ConnectionService } from "../../gateway/Connection.js";
import type { Params, Result } from "../../protocol/methods.js";
import { isParked, setArchived } from "../../resources/archive.js";
import { callCompanion } from "../../resources/companion.js";
import { type History, readState } from "../../resources/history.js";
import { privateFolder } from "../../resources/privateFolder.js";
import { callCreate } from "../../sessions/create.js";
import type { ActiveRun } from "../ActiveRun.js";
import type { Site } from "../Site.js";
import type { Plan } from "./params.js";

type Creation = Effect.Effect<Result<"sessions.create">, GatewayError | NotFound | Unsupported>;

/** Makes a new session with the params and the scope that its environment needs. */
export type SessionCreator = (
  create: (params: Partial<Params<"sessions.create">>, options: CallOptions) => Creation,
) => Creation;

/** The mode that a run expects its session to have. `null` leaves it to the agent. */
export type WireMode = NonNullable<Params<"sessions.create">["permissionMode"]> | null;

/** `inherit` has nothing to inherit in a new session but the agent's own setting. */
export const modeForNew = ({ permissionMode = "guarded" }: Plan): WireMode =>
  permissionMode === "inherit" ? null : permissionMode;

export const createRunSession = (
  site: Site,
  key: string,
  plan: Plan,
  creator: SessionCreator = (create) => create(privateFolder(key), { scope: "agent.run" }),
): Creation =>
  Effect.flatMap(modelParams(site, agentOf(key) as string, plan, "agent.run"), (model) =>
    creator((params, options) =>
      callCreate(
        site.connection,
        { permissionMode: modeForNew(plan) ?? undefined, ...model, ...params, key },
        { ...options, ...(plan.permissionMode === "full" && { scope: "admin", admin: true }) },
      ),
    ),
  );

const asksByDefault = (connection: ConnectionService, key: string): Effect.Effect<boolean, GatewayError> =>
  Effect.map(connection.call("agents.list", {}, { scope: "agent.run" }), ({ agents }) =>
    agents.some(
      ({ id, defaultPermissionMode }) => id === agentOf(key) && defaultPermissionMode === "guarded",
    ),
  );

/**
 * The true mode of a session that was read without one. The companion may have cleared it for a run, and may have put
 * it back since, or even cleared it again for the next run.
 */
const restingMode = Effect.fnUntraced(function* (
  connection: ConnectionService,
  sessionKey: string,
): Effect.fn.Return<WireMode, GatewayError> {
  const status = callCompanion(connection, "status", { sessionKey });
  if ((yield* status).cleared) return "guarded";
  const { info } = yield* readState(connection, sessionKey, "agent.run");
  return (info.permissionMode as WireMode | undefined) ?? ((yield* status).cleared ? "guarded" : null);
});

/** Refuses an existing session that differs from what the run asks for: the SDK never changes one. */
export const checkExisting = (
  { connection, capabilities }: Site,
  key: string,
  { permissionMode, model, runtime }: Plan,
  { info }: History,
): Effect.Effect<WireMode, GatewayError | Unsupported> =>
  Effect.gen(function* () {
    const hasCompanion = (yield* capabilities("agent.run")).companion;
    const mode = (info.permissionMode ??
      (hasCompanion ? yield* restingMode(connection, key) : null)) as WireMode;
    const allowed =
      permissionMode === "inherit" ||
      mode === (permissionMode ?? "guarded") ||
      (mode === "read-only" && permissionMode === undefined) ||
      (mode === null &&
        (permissionMode ?? "guarded") === "guarded" &&
        (yield* asksByDefault(connection, key)));
    if (!allowed) {
      const state = mode === null ? "runs commands without asking" : `is in "${mode}" mode`;
      return yield* invalid(
        "permissionMode",
        `the session ${key} ${state}; pass "inherit" to run in it as it is`,
      );
    }
    const current = [info.model, `${info.modelProvider}/${info.model}`].map((name) => name?.toLowerCase());
    if (model !== undefined && !current.includes(model.toLowerCase())) {
      const message = `The session ${key} uses ${current[1]}, and one run cannot have a model of its own. Use a new session.`;
      return yield* new Unsupported({ feature: "model", message });
    }
    if (runtime !== undefined && runtime !== runtimeOf(info)) {
      const message = `The session ${key} runs on ${runtimeOf(info)}, and one run cannot have a runtime of its own. Use a new session.`;
      return yield* new Unsupported({ feature: "runtime", message });
    }
    return mode;
  });

/** Checks a session that the caller named and that exists, and restores it if the Gateway put it away by itself. */
export const checkNamed = Effect.fnUntraced(function* (
  site: Site,
  key: string,
  plan: Plan,
  state: History,
): Effect.fn.Return<void, GatewayError | Unsupported> {
  if (plan.environment !== undefined)
    return yield* invalid("environment", `the session ${key} exists and has its place; use a new one`);
  if ((plan.retain ?? "always") !== "always")
    return yield* invalid(
      "retain",
      `the session ${key} exists, and a run archives only one that it made; use sessions.archive`,
    );
  yield* checkExisting(site, key, plan, state);
  yield* checkDepth(key, state.info.spawnDepth);
  if (!state.info.archived || isParked(key, state.info)) return;
  if (state.info.archiveReason === "manual")
    return yield* invalid("sessionKey", `the session ${key} was archived; sessions.restore brings it back`);
  yield* setArchived(site.connection, { key, sessionId: state.sessionId }, false, { scope: "agent.run" });
});

/** The Gateway puts an idle folder away, and would run in the path where it was. */
export const restoreFolder = (
  run: ActiveRun,
  { info }: History,
): Effect.Effect<void, GatewayError | NotFound | Unsupported> => {
  const key = run.subject.sessionKey;
  return Effect.map(
    callCreate(run.site.connection, { ...privateFolder(key), key }, { scope: "agent.run" }),
    ({ worktree }) => {
      if (info.worktree && worktree?.id !== info.worktree.id)
        run.warn(
          "The session's folder had expired, so its earlier files are gone. The conversation is whole.",
        );
    },
  );
};
