import * as Effect from "effect/Effect";
import * as FiberSet from "effect/FiberSet";
import type * as Scope from "effect/Scope";
import { watchGateway } from "../confinement/capabilities.js";
import { makeLeafArchiver } from "../confinement/LeafArchiver.js";
import type { GatewayError, OutcomeUnknown } from "../domain/errors.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { makeRouter, type Router } from "../gateway/Router.js";
import type { SessionHost } from "../sessions/create.js";
import { ExactTexts } from "./exact/ExactTexts.js";
import { FairSemaphore, type Ticket } from "./FairSemaphore.js";
import { WorkingRuns } from "./limits/WorkingRuns.js";
import { makeStops, type Stops } from "./live/Stop.js";
import { type CompanionLink, makeLink } from "./requests/CompanionLink.js";

/** How many of this client's runs may be on their way to starting. The rest wait here, not in the Gateway. */
const startsAtOnce = 128;

/** One Gateway, and what the runs on it share. */
export interface Site extends SessionHost {
  readonly router: Router;
  readonly link: CompanionLink;
  readonly stops: Stops;
  readonly exactTexts: ExactTexts;
  readonly starts: FairSemaphore;
  readonly working: WorkingRuns;
  /** This client's runs take a session one after another. */
  readonly joinSession: (sessionKey: string) => Ticket;
  /** Makes a call that nobody waits for and whose failure does no harm. */
  readonly inBackground: (call: Effect.Effect<unknown, unknown>) => void;
}

const isLost = (error: GatewayError | OutcomeUnknown): boolean =>
  error._tag === "ConnectionFailed" && error.reason === "timeout";

/** Setting a retry up costs more than a call does, so that is done only after a first loss. */
const whileLost = <A, E extends GatewayError | OutcomeUnknown>(
  call: Effect.Effect<A, E>,
): Effect.Effect<A, E> =>
  Effect.catchIf(call, isLost, () => Effect.retry(call, { times: 3, while: isLost }) as Effect.Effect<A, E>);

/** Repeats a call whose reply never came although the socket stayed up. */
const despiteLostReplies = (connection: ConnectionService): ConnectionService => ({
  ...connection,
  call: (method, params, options) => whileLost(connection.call(method, params, options)),
  request: (request) =>
    request.repeatable ? whileLost(connection.request(request)) : connection.request(request),
});

export const makeSite = (
  plain: ConnectionService,
  maxWorkingRuns?: number,
): Effect.Effect<Site, never, Scope.Scope> =>
  Effect.gen(function* () {
    const connection = despiteLostReplies(plain);
    const sessions = new Map<string, FairSemaphore>();
    const fork = yield* FiberSet.makeRuntime<never>();
    const gateway = yield* watchGateway(connection);
    return {
      ...gateway,
      archiver: yield* makeLeafArchiver(gateway),
      inBackground: (call) => void (connection.status().state === "connected" && fork(Effect.ignore(call))),
      stops: yield* makeStops(connection),
      link: yield* makeLink(connection),
      router: yield* makeRouter(connection),
      exactTexts: new ExactTexts(),
      starts: new FairSemaphore(startsAtOnce),
      working: new WorkingRuns(maxWorkingRuns),
      joinSession: (sessionKey) => {
        const line = sessions.get(sessionKey) ?? new FairSemaphore(1, () => sessions.delete(sessionKey));
        sessions.set(sessionKey, line);
        return line.join();
      },
    };
  });
