import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import { isReadOnlyTool } from "../domain/coreTools.js";
import type { EventData } from "../domain/Event.js";
import { present } from "../domain/values.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import { type Collection, jsonArtifact } from "./Collection.js";
import type { ChangeSource, Changes, Diff } from "./changes.js";
import type { CollectedArtifact } from "./EnvironmentProvider.js";
import { readPullRequests } from "./pullRequests.js";

/** Tells a run's git events and artifacts, of which the Gateway sends none. */
export class GitWatch {
  private toldBranch: string | undefined;
  private toldChanges = "";
  private follower: Fiber.Fiber<unknown> | undefined;
  private readonly stale = Effect.unsafeMakeLatch();
  private ended = false;

  constructor(
    private readonly run: ActiveRun,
    private readonly collection: Collection,
    /** The checkout before the run. */
    private readonly start: Pick<Diff, "branch" | "baseRef">,
    private readonly read: ChangeSource,
  ) {}

  /** Looks again after each tool that can write. A look that fails is made up for by the last one. */
  get follow(): Effect.Effect<void, never, Scope.Scope> {
    const loop = Effect.gen(this, function* () {
      for (yield* this.stale.await; !this.ended; yield* this.stale.await) {
        yield* this.stale.close;
        yield* Effect.ignore(this.look(false));
      }
    });
    return Effect.map(Effect.forkScoped(Effect.interruptible(loop)), (fiber) => {
      this.follower = fiber;
      this.run.story.listen(({ type, data }) => {
        if (type === "run.started") this.tellBranch(this.start);
        else if (type === "tool.call.completed" && !isReadOnlyTool(data.toolName)) this.stale.unsafeOpen();
      });
    });
  }

  /**
   * The last look, after the run. It waits for a look that is under way, because the Gateway would answer with that
   * same reading, which may be older than the run's last change.
   */
  get conclude(): Effect.Effect<Changes, Error> {
    return Effect.suspend(() => {
      this.ended = true;
      this.stale.unsafeOpen();
      return Effect.andThen(Fiber.await(this.follower ?? Fiber.void), this.look(true));
    });
  }

  get tellPullRequests(): Effect.Effect<void, Error> {
    const { site, subject, story } = this.run;
    return Effect.flatMap(readPullRequests(site.connection, subject.sessionKey), (requests) =>
      Effect.forEach(requests, ({ url, number, title, state, branch }) => {
        const data: EventData<"git.pr"> = present({ url, number, title, state, branch });
        story.tell("git.pr", data);
        return this.collection.add(jsonArtifact("pull_request", `pull-request-${number}.json`, data));
      }),
    );
  }

  private tellBranch({ branch, baseRef }: Pick<Diff, "branch" | "baseRef">): void {
    if (branch === undefined || branch === this.toldBranch) return;
    this.toldBranch = branch;
    this.run.story.tell("git.branch", present({ branch, baseRef }));
  }

  private look(isLast: boolean): Effect.Effect<Changes, Error> {
    return Effect.gen(this, function* () {
      const changes = yield* this.read(isLast);
      const { branch, baseRef = this.start.baseRef, patch, omittedFiles, fingerprint } = changes;
      this.tellBranch({ branch, baseRef });
      if (fingerprint === this.toldChanges) return changes;
      const files = changes.files.map(({ path, status, additions, deletions }) => ({
        path,
        status,
        additions,
        deletions,
      }));
      this.run.story.tell("git.diff", { files });
      yield* this.collection.add(diffArtifact(changes.files));
      yield* this.collection.add({
        ...patchArtifact,
        content: patch,
        omittedFiles: omittedFiles.length > 0 ? omittedFiles : undefined,
      });
      this.toldChanges = fingerprint;
      return changes;
    });
  }
}

export const patchArtifact = { type: "patch", title: "changes.patch", mimeType: "text/x-diff" } as const;

export const diffArtifact = (files: Diff["files"]): CollectedArtifact =>
  jsonArtifact("diff", "changes.json", files);
