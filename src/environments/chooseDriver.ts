import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as ExecutionStrategy from "effect/ExecutionStrategy";
import * as Scope from "effect/Scope";
import {
  EnvironmentFailed,
  InvalidInput,
  isRetryable,
  ScopeMissing,
  type StartError,
  Unsupported,
} from "../domain/errors.js";
import type { RunResult } from "../domain/RunResult.js";
import { Transport } from "../gateway/Transport.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import type { EnvironmentDriver, PreparedEnvironment } from "../runs/EnvironmentDriver.js";
import type { Plan } from "../runs/start/params.js";
import type { MemoryArtifactStore } from "./ArtifactStore.js";
import { Collection } from "./Collection.js";
import type { EnvironmentLease, EnvironmentProvider } from "./EnvironmentProvider.js";
import { leasedSite } from "./leasedSite.js";
import { checkNode, createAt } from "./location.js";
import { checkProvider, commandPolicyOf } from "./policy.js";
import { describeFailure, RunEnvironment } from "./RunEnvironment.js";
import { revisitWorktree } from "./revisit.js";

const passedOn = [EnvironmentFailed, InvalidInput, ScopeMissing, Unsupported] as const;

const orEnvironmentFailed =
  (run: ActiveRun, provider: string) =>
  <A, R>(step: Effect.Effect<A, unknown, R>): Effect.Effect<A, StartError, R> =>
    Effect.catchAllCause(step, (cause) => {
      if (Cause.isInterruptedOnly(cause)) return Effect.interrupt;
      const error = Cause.squash(cause);
      if (passedOn.some((known) => error instanceof known)) return Effect.fail(error as StartError);
      const message = `The ${provider} environment could not be prepared. ${describeFailure(run, cause)}`;
      return Effect.fail(new EnvironmentFailed({ provider, message, retryable: isRetryable(error) }));
    });

/** A run in the agent's workspace has nothing to prepare. A follow-up in a worktree's session still has a patch. */
const inSession = (store: MemoryArtifactStore): EnvironmentDriver => ({
  prepare: (run) =>
    Effect.map(Effect.scope, (scope) => {
      let collect = (result: RunResult): Effect.Effect<RunResult> => Effect.succeed(result);
      return {
        adopted: ({ worktree }) =>
          !worktree
            ? Effect.void
            : Effect.gen(function* () {
                const own = yield* Scope.fork(scope, ExecutionStrategy.sequential);
                const runEnvironment = new RunEnvironment(
                  run,
                  "worktree",
                  {},
                  own,
                  new Collection(run, store),
                );
                yield* runEnvironment.adopted(worktree);
                collect = (result) => runEnvironment.finish(result, "always");
              }),
        finish: (result) => collect(result),
      };
    }),
  revisit: (_, result) => Effect.succeed(result),
});

/** Says where a plan runs, or refuses it before anything starts. */
export const chooseDriver = (store: MemoryArtifactStore, transport: Transport["Type"]) => {
  /** The lifecycle: 1 prepare and 2 bind, then the engine's 3 start and 4 stream, then 5 collect and 6 release. */
  const prepare =
    (plan: Plan, provider: EnvironmentProvider | undefined): EnvironmentDriver["prepare"] =>
    (run) =>
      Effect.gen(function* () {
        const runScope = yield* Effect.scope;
        const scope = yield* Scope.fork(runScope, ExecutionStrategy.sequential);
        const failing = orEnvironmentFailed(run, provider?.id ?? "");
        const leased = Effect.suspend(
          (): Effect.Effect<EnvironmentLease, unknown, Scope.Scope> =>
            provider?.prepare({ runId: plan.runId, policy: provider.policy ?? {} }) ?? Effect.succeed({}),
        );
        const { lease, runEnvironment } = yield* Effect.uninterruptibleMask((restore) =>
          Effect.gen(function* () {
            const lease = yield* failing(restore(Scope.extend(leased, scope)));
            const runEnvironment = new RunEnvironment(
              run,
              provider?.id,
              lease,
              scope,
              new Collection(run, store),
            );
            yield* Scope.addFinalizer(runScope, runEnvironment.vacate);
            return { lease, runEnvironment };
          }),
        );
        const site = yield* leasedSite(run, plan, lease).pipe(
          Effect.provideService(Transport, transport),
          Scope.extend(scope),
          failing,
        );
        if (lease.session?.nodeId) yield* checkNode((site ?? run.site).connection, lease.session.nodeId);

        return {
          site,
          session: lease.session && createAt(run, lease.session),
          remote: lease.session?.nodeId !== undefined,
          commands: provider && (yield* commandPolicyOf(run, provider, lease)),
          opened: runEnvironment.opened,
          finish: (result) => runEnvironment.finish(result, plan.retain ?? "always"),
        } satisfies PreparedEnvironment;
      });

  const driver = (plan: Plan, provider?: EnvironmentProvider): EnvironmentDriver => ({
    prepare: prepare(plan, provider),
    revisit: (run, result) =>
      provider
        ? revisitWorktree(run, provider.id, new Collection(run, store), result)
        : Effect.succeed(result),
  });

  return (plan: Plan): Effect.Effect<EnvironmentDriver, InvalidInput | Unsupported> => {
    if (plan.environment !== undefined)
      return Effect.map(checkProvider(plan.environment, plan), (provider) => driver(plan, provider));
    return Effect.succeed((plan.retain ?? "always") === "always" ? inSession(store) : driver(plan));
  };
};
