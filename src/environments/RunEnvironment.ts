import * as Cause from "effect/Cause";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as Fiber from "effect/Fiber";
import * as Scope from "effect/Scope";
import type { StartError } from "../domain/errors.js";
import type { RunResult } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import type { Result } from "../protocol/methods.js";
import type { History } from "../resources/history.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import { stopBackgroundWork } from "../runs/live/Stop.js";
import type { Retain } from "../runs/start/params.js";
import { type Collection, jsonArtifact } from "./Collection.js";
import { type Changes, changesByGateway, type Diff, readDiff, warningsOf } from "./changes.js";
import type { EnvironmentLease } from "./EnvironmentProvider.js";
import { changesByCompanion, startFullPatch } from "./fullPatch.js";
import { GitWatch } from "./GitWatch.js";
import { archive, moveToNode } from "./location.js";
import { expiryWarning, restoreIfRemoved } from "./retention.js";
import { noteBase, readBase } from "./revisit.js";

/** A release that takes longer goes on by itself, and the result says that it was not seen to end. */
const releaseMs = 30_000;

export const describeFailure = (run: ActiveRun, cause: Cause.Cause<unknown>): string =>
  run.redact(Cause.prettyErrors(cause)[0]?.message ?? "It was interrupted.");

/** Neither the run's interruption nor the limit breaks the step off, which could leak what it frees. */
const patiently = (step: Effect.Effect<unknown, unknown>): Effect.Effect<unknown, unknown> =>
  Effect.forkDaemon(step).pipe(
    Effect.flatMap((fiber) =>
      Effect.forkDaemon(
        Effect.interruptible(
          Effect.timeoutFail(Fiber.join(fiber), {
            duration: releaseMs,
            onTimeout: () => new Error(`It has not finished after ${releaseMs / 1000} seconds.`),
          }),
        ),
      ),
    ),
    Effect.flatMap(Fiber.join),
    Effect.uninterruptible,
  );

/** One run's hold on a lease, from the opening of its session to the release. */
export class RunEnvironment {
  private created: Result<"sessions.create"> | undefined;
  private worktree: { readonly branch?: string | undefined; readonly path?: string } | undefined;
  private git: GitWatch | undefined;
  private changes: Pick<Changes, "omittedFiles" | "maskedFiles"> | undefined;
  private onNode = false;
  private released = false;
  private readonly warnings: Array<string> = [];

  constructor(
    private readonly run: ActiveRun,
    /** Absent for a run in the agent's workspace, which has only its session to clean up. */
    private readonly provider: string | undefined,
    private readonly lease: EnvironmentLease,
    private readonly scope: Scope.CloseableScope,
    private readonly collection: Collection,
  ) {}

  readonly opened = (created: Result<"sessions.create">): Effect.Effect<void, StartError> =>
    Effect.gen(this, function* () {
      this.created = created;
      if (this.provider === undefined) return;
      this.worktree = created.worktree;
      const start = yield* readDiff(this.run);
      if (created.worktree) yield* noteBase(this.run, start);
      const nodeId = this.lease.session?.nodeId;
      // The Gateway's host does not have the files of a run on a node.
      const isFull = created.worktree !== undefined && !nodeId && (yield* startFullPatch(this.run, true));
      yield* this.watchGit(start, isFull);
      if (nodeId === undefined) return;
      yield* moveToNode(this.run, nodeId);
      this.onNode = true;
    });

  /** For a session whose worktree an earlier run made. The patch is of all the work in it. */
  adopted(worktree: NonNullable<History["info"]["worktree"]>): Effect.Effect<void, StartError> {
    this.worktree = worktree;
    return Effect.gen(this, function* () {
      yield* restoreIfRemoved(this.run, worktree.id);
      const isFull = yield* startFullPatch(this.run, false);
      yield* this.watchGit(yield* readBase(this.run), isFull);
    });
  }

  /** Collects, then releases. What fails in either is a warning, and never hides the result. */
  finish(result: RunResult, retain: Retain): Effect.Effect<RunResult> {
    return Effect.gen(this, function* () {
      const { run, provider, lease, collection, warnings } = this;
      const wanted = retain === "always" || (retain === "on-failure" && result.status !== "completed");
      if (!wanted && this.created && run.story.tools.size > 0)
        yield* this.attempt(
          "Background commands may still be going.",
          stopBackgroundWork(run.site.connection, run.ref),
        );
      const collected = yield* this.attempt(
        "Collecting failed, so the environment is retained.",
        this.collect(result),
      );
      const { retained, snapshotRef } = yield* this.release(wanted || !collected ? "retain" : "destroy");
      const holdsWork = !collected || collection.summaries.some(({ type }) => type === "patch");
      const expiry = retained && holdsWork && this.worktree && expiryWarning(run);
      if (expiry) warnings.push(expiry);

      const { path = lease.session?.cwd, branch } = this.worktree ?? {};
      const environment =
        provider === undefined ? undefined : present({ provider, retained, path, branch, snapshotRef });
      if (this.worktree)
        yield* Effect.ignore(collection.add(jsonArtifact("workspace", "workspace.json", environment)));
      if (this.changes) warnings.push(...warningsOf(this.changes, snapshotRef ?? path));
      const artifacts = [...(result.artifacts ?? []), ...collection.summaries];
      const allWarnings = [...(result.warnings ?? []), ...warnings];
      return present({
        ...result,
        environment,
        artifacts: artifacts.length > 0 ? artifacts : undefined,
        warnings: allWarnings.length > 0 ? allWarnings : undefined,
      });
    });
  }

  /** Releases a place whose run gave no result: it is kept if the run may have begun, and removed whole if not. */
  get vacate(): Effect.Effect<void> {
    return Effect.suspend(() => {
      if (this.released) return Effect.void;
      const used = this.run.joined || this.run.turns.everSent || this.run.story.started !== undefined;
      return Effect.andThen(this.release(used ? "retain" : "destroy", !used), () =>
        Effect.forEach(this.warnings, (warning) => Effect.logWarning(warning), { discard: true }),
      );
    });
  }

  private watchGit(start: Diff, isFull: boolean): Effect.Effect<void> {
    const { run, collection } = this;
    const source = isFull ? changesByCompanion(run, collection.maxBytes) : changesByGateway(run, start);
    this.git = new GitWatch(run, collection, start, source);
    return Scope.extend(this.git.follow, this.scope);
  }

  private attempt(warning: string, step: Effect.Effect<unknown, unknown>): Effect.Effect<boolean> {
    return Effect.matchCause(step, {
      onSuccess: () => true,
      onFailure: (cause) => {
        this.warnings.push(`${warning} ${describeFailure(this.run, cause)}`);
        return false;
      },
    });
  }

  private collect(result: RunResult): Effect.Effect<void, unknown> {
    return Effect.gen(this, function* () {
      const { git, lease, collection } = this;
      const changes = git && (yield* git.conclude);
      if (git && changes?.branch)
        yield* this.attempt("Pull requests could not be read.", git.tellPullRequests);
      if (lease.gateway) yield* Effect.forEach(result.artifacts ?? [], (one) => collection.rescue(one));
      const own = lease.collect ? yield* lease.collect(result) : [];
      yield* Effect.forEach(own, (artifact) => collection.add(artifact));
      const patch = own.find(({ type }) => type === "patch");
      if (changes && !patch) this.warnOfUnnamedGaps(changes);
      // A provider's own patch has replaced the Gateway's.
      this.changes = patch
        ? { maskedFiles: changes?.maskedFiles ?? [], omittedFiles: patch.omittedFiles ?? [] }
        : changes;
    });
  }

  private warnOfUnnamedGaps({ overflows, baseRef }: Changes): void {
    const where = "The checkout, or its snapshotRef, has all of the work.";
    if (overflows)
      this.warnings.push(`The patch lacks changes: there are more than the Gateway lists. ${where}`);
    const commands = [...this.run.story.tools.values()].filter(({ started }) => started.toolName === "exec");
    // A directory is mostly on its main branch, where a warning after every command would hide those that matter.
    const mayHaveCommitted = commands.some(
      ({ started }) => this.worktree !== undefined || /\bgit\b/.test(JSON.stringify(started.args)),
    );
    const why = this.worktree ? "the repository has no main branch" : "there is no other branch";
    if (baseRef === "HEAD" && mayHaveCommitted)
      this.warnings.push(`The patch lacks anything that was committed: ${why} to compare with. ${where}`);
  }

  private release(
    disposition: "destroy" | "retain",
    unused = false,
  ): Effect.Effect<{ readonly retained: boolean; readonly snapshotRef: string | undefined }> {
    return Effect.gen(this, function* () {
      const { run, created, lease, onNode } = this;
      this.released = true;
      let snapshotRef: string | undefined;
      const steps = [
        created && disposition === "destroy"
          ? Effect.map(archive(run, created, { onNode, unused }), (ref) => {
              snapshotRef = ref;
            })
          : Effect.void,
        ...[
          Effect.suspend(() => lease.release?.(disposition) ?? Effect.void),
          Scope.close(this.scope, Exit.void),
        ].map(patiently),
      ];
      const done = yield* Effect.forEach(steps, (step) =>
        this.attempt("The environment could not be released.", step),
      );
      return { retained: disposition === "retain" || done.includes(false), snapshotRef };
    });
  }
}
