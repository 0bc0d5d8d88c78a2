import * as Effect from "effect/Effect";
import { type GatewayError, type InvalidInput, type NotFound, Unsupported } from "../domain/errors.js";
import { invalid } from "../domain/input.js";
import type { CallOptions, ConnectionService } from "../gateway/Connection.js";
import { orNoAgent, refusedAs } from "../gateway/notFound.js";
import type { Params, Result } from "../protocol/methods.js";
import type { History } from "./history.js";
import type { Plan } from "./params.js";

export const defaultAgentId = (connection: ConnectionService): string =>
  connection.hello().snapshot.sessionDefaults?.defaultAgentId ?? "main";

export const agentOf = (sessionKey: string): string | undefined => /^agent:([^:]+):/.exec(sessionKey)?.[1];

/** A key as the Gateway spells it in events: lower case, and under its agent. */
export const canonicalKey = (
  connection: ConnectionService,
  key: string,
  agentId?: string,
): Effect.Effect<string, InvalidInput> => {
  const [tidy, wanted] = [key.trim().toLowerCase(), agentId?.trim().toLowerCase()];
  const owner = agentOf(tidy);
  if (owner === undefined) return Effect.succeed(`agent:${wanted ?? defaultAgentId(connection)}:${tidy}`);
  return wanted === undefined || wanted === owner
    ? Effect.succeed(tidy)
    : Effect.fail(invalid("agentId", `the session ${tidy} belongs to the agent "${owner}"`));
};

type Creation = Effect.Effect<Result<"sessions.create">, GatewayError | NotFound | Unsupported>;

/** Makes a new session in its place, with the params and the authority that the place takes. */
export type SessionPlace = (
  create: (params: Partial<Params<"sessions.create">>, options: CallOptions) => Creation,
) => Creation;

const inWorkspace: SessionPlace = (create) => create({}, { scope: "agent.run" });

/** The mode that a run expects its session to have. `null` leaves it to the agent. */
export type WireMode = NonNullable<Params<"sessions.create">["permissionMode"]> | null;

/** `inherit` has nothing to inherit in a new session but the agent's own setting. */
export const modeForNew = ({ permissionMode = "guarded" }: Plan): WireMode =>
  permissionMode === "inherit" ? null : permissionMode;

export const createRunSession = (
  connection: ConnectionService,
  key: string,
  plan: Plan,
  place: SessionPlace = inWorkspace,
): Creation =>
  place((params, options) =>
    connection.call(
      "sessions.create",
      { key, permissionMode: modeForNew(plan) ?? undefined, model: plan.model, ...params },
      { ...options, ...(plan.permissionMode === "full" && { scope: "admin", admin: true }) },
    ),
  ).pipe(
    orNoAgent(agentOf(key) ?? key),
    refusedAs(/model not allowed|unknown (model|provider)|invalid model/i, () =>
      invalid("model", "the Gateway has no such model; models.list() gives those that it has"),
    ),
  );

const asksByDefault = (connection: ConnectionService, key: string): Effect.Effect<boolean, GatewayError> =>
  Effect.map(connection.call("agents.list", {}, { scope: "agent.run" }), ({ agents }) =>
    agents.some(
      ({ id, defaultPermissionMode }) => id === agentOf(key) && defaultPermissionMode === "guarded",
    ),
  );

/** Refuses an existing session that differs from what the run asks for: the SDK never changes one. */
export const checkExisting = (
  connection: ConnectionService,
  key: string,
  { permissionMode, model }: Plan,
  { info }: History,
): Effect.Effect<WireMode, GatewayError | Unsupported> =>
  Effect.gen(function* () {
    const mode = (info.permissionMode ?? null) as WireMode;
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
    return mode;
  });

export const isBusy = ({ info, pending }: History): boolean =>
  info.hasActiveRun === true || (pending?.items.some(({ state }) => state === "queued") ?? false);
