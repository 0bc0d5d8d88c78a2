import * as Effect from "effect/Effect";
import * as Schedule from "effect/Schedule";
import { ConnectionFailed, type GatewayError, RequestRefused } from "../domain/errors.js";
import type { RunResult } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import { setArchived } from "../resources/archive.js";
import { callCompanion } from "../resources/companion.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import type { Collection } from "./Collection.js";
import { changesByGateway, type Diff, readDiff, warningsOf } from "./changes.js";
import { changesByCompanion, startFullPatch } from "./fullPatch.js";
import { GitWatch } from "./GitWatch.js";

const asRunner = { scope: "agent.run", timeoutMs: 600_000 } as const;

/**
 * The Gateway keeps no record of the commit that a worktree began at, and compares it with the main branch.
 * Where the two differ, the session's label says which commit it was, for later runs and other processes.
 */
export const noteBase = (
  { site, subject }: ActiveRun,
  { aheadCount, commits, branch }: Diff,
): Effect.Effect<unknown, GatewayError> =>
  aheadCount && commits?.[0]
    ? site.connection.call(
        "sessions.patch",
        { key: subject.sessionKey, label: `${branch} from ${commits[0].sha}` },
        asRunner,
      )
    : Effect.void;

/** The worktree as `changesByGateway` needs to know it from before its first run. */
export const readBase = (run: ActiveRun): Effect.Effect<Diff, GatewayError> =>
  Effect.zipWith(
    run.site.connection.call("sessions.describe", { key: run.subject.sessionKey }, asRunner),
    readDiff(run),
    ({ session }, diff) => {
      const sha = / from ([0-9a-f]{7,64})$/.exec(session?.label ?? "")?.[1];
      const since =
        diff.commits?.findIndex(
          (commit) => sha && (commit.sha.startsWith(sha) || sha.startsWith(commit.sha)),
        ) ?? -1;
      return { ...diff, aheadCount: since < 0 ? 0 : (diff.aheadCount ?? 0) - since };
    },
  );

/** Gives a run that another process started its patch. Unless the companion has kept that, a worktree that is gone is brought back from its snapshot. */
export const revisitWorktree = (
  run: ActiveRun,
  provider: string,
  collection: Collection,
  result: RunResult,
): Effect.Effect<RunResult, GatewayError> =>
  Effect.gen(function* () {
    const { connection } = run.site;
    const { session } = yield* connection.call(
      "sessions.describe",
      { key: run.subject.sessionKey },
      asRunner,
    );
    if (!session?.worktree) return result;
    const { companion } = yield* run.site.capabilities("agent.run");
    const kept = companion
      ? (yield* callCompanion(connection, "patch", run.ref, "agent.run")).patch
      : undefined;
    const byCompanion = new GitWatch(run, collection, {}, changesByCompanion(run, collection.maxBytes))
      .conclude;
    const collect = Effect.gen(function* () {
      if (yield* startFullPatch(run, false)) return yield* byCompanion;
      const start = yield* readBase(run);
      if (start.unavailableReason)
        return yield* Effect.fail(new Error(`The Gateway gives no diff (${start.unavailableReason}).`));
      return yield* new GitWatch(run, collection, start, changesByGateway(run, start)).conclude;
    });
    const changes = yield* kept
      ? byCompanion
      : session.archived
        ? Effect.acquireUseRelease(
            setArchived(connection, session, false, asRunner),
            () => collect,
            () => Effect.ignoreLogged(setArchived(connection, session, true, asRunner)),
          )
        : collect;
    const artifacts = [...(result.artifacts ?? []), ...collection.summaries];
    const warnings = [...(result.warnings ?? []), ...warningsOf(changes)];
    return present({
      ...result,
      environment: { provider, retained: !session.archived, branch: session.worktree.branch },
      artifacts: artifacts.length > 0 ? artifacts : undefined,
      warnings: warnings.length > 0 ? warnings : undefined,
    });
  }).pipe(
    // Its starter may be archiving it at this moment.
    Effect.retry({
      times: 3,
      schedule: Schedule.spaced("1 second"),
      while: (error) => !(error instanceof ConnectionFailed),
    }),
    Effect.mapError((error) =>
      error instanceof ConnectionFailed
        ? error
        : new RequestRefused({
            method: "sessions.diff",
            code: "UNAVAILABLE",
            message: `The run has ended, but its patch could not be read. ${error.message}`,
          }),
    ),
  );
