import type * as Effect from "effect/Effect";
import type * as Scope from "effect/Scope";
import type { CommandPolicy } from "../confinement/commands.js";
import type { GatewayError, StartError } from "../domain/errors.js";
import type { RunResult } from "../domain/RunResult.js";
import type { Result } from "../protocol/methods.js";
import type { History } from "../resources/history.js";
import type { ActiveRun } from "./ActiveRun.js";
import type { Site } from "./Site.js";
import type { SessionCreator } from "./start/session.js";

/** An environment that is ready for one run. */
export interface PreparedEnvironment {
  /** A Gateway of the run's own. */
  readonly site?: Site | undefined;
  readonly session?: SessionCreator | undefined;
  /** The agent works on a node. */
  readonly remote?: boolean | undefined;
  /** What the companion is to enforce, in place of the run's own `sandbox` and `network`. */
  readonly commands?: CommandPolicy | undefined;
  /** Called if the run made its session, before anything is sent to it. It must tell no event yet. */
  readonly opened?: (created: Result<"sessions.create">) => Effect.Effect<void, StartError>;
  /** Called instead if the session was there before. */
  readonly adopted?: (session: History["info"]) => Effect.Effect<void, StartError>;
  /**
   * Called once the run has ended, and before its terminal event. It is not called for a run that never began, nor if
   * the client closes or loses the Gateway first. Then closing the scope has to clean up.
   */
  readonly finish?: (result: RunResult) => Effect.Effect<RunResult>;
}

/** Prepares the environment that a run asked for. */
export interface EnvironmentDriver {
  /** The environment's scope closes after `finish`, and before the terminal event. */
  readonly prepare: (run: ActiveRun) => Effect.Effect<PreparedEnvironment, StartError, Scope.Scope>;
  /** Collects the artifacts of a run that another client started there. */
  readonly revisit: (run: ActiveRun, result: RunResult) => Effect.Effect<RunResult, GatewayError>;
}
