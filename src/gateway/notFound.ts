import * as Effect from "effect/Effect";
import { NotFound, RequestRefused } from "../domain/errors.js";
import { phrases } from "./phrases.js";

export const notFound = (resource: string, id: string, advice: string): NotFound =>
  new NotFound({ resource, id, message: `The Gateway has no ${resource} ${JSON.stringify(id)}. ${advice}` });

/** Gives a refusal its own type. Most have no code of their own, so `wording` is tried on the message too. */
export const refusedAs =
  <E2>(wording: RegExp, error: (refusal: RequestRefused) => E2) =>
  <A, E, R>(call: Effect.Effect<A, E, R>): Effect.Effect<A, E | E2, R> =>
    Effect.mapError(call, (cause) =>
      cause instanceof RequestRefused && (wording.test(cause.reason ?? "") || wording.test(cause.message))
        ? error(cause)
        : cause,
    );

export const noAgent = (id: string): NotFound =>
  notFound("agent", id, "agents.list() gives those that it has.");

export const noSession = (key: string): NotFound =>
  notFound("session", key, "Make one with sessions.create(), or look in sessions.list().");

export const orNoAgent = (id: string) => refusedAs(phrases.unknownAgent, () => noAgent(id));

export const noRun = (runId: string): NotFound =>
  notFound("run", runId, "A run in a session of your choosing is found by { runId, sessionKey }.");
