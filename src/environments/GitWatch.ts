import * as Effect from "effect/Effect";
import * as Fiber from "effect/Fiber";
import type * as Scope from "effect/Scope";
import { isReadOnlyTool } from "../domain/coreTools.js";
import type { EventData } from "../domain/Event.js";
import { present } from "../domain/values.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import { type Collection, jsonArtifact } from "./Collection.js";
import { type Changes, type Diff, readChanges } from "./changes.js";
import { readPullRequests } from "./pullRequests.js";

/** Tells a run's git events and artifacts, of which the Gateway sends none. */
export class GitWatch {
  private toldBranch: string | undefined;
  private toldChanges = "[]";
  private follower: Fiber.Fiber<unknown> | undefined;

  constructor(
    private readonly run: ActiveRun,
    private readonly collection: Collection,
    /** The checkout before the run. */
    private readonly start: Diff,
  ) {}

  /** Looks again after each tool that can write. A look that fails is made up for by the last one. */
  get follow(): Effect.Effect<void, never, Scope.Scope> {
    const stale = Effect.unsafeMakeLatch();
    const loop = stale.await.pipe(
      Effect.andThen(stale.close),
      Effect.andThen(Effect.ignore(this.look)),
      Effect.forever,
    );
    return Effect.map(Effect.forkScoped(Effect.interruptible(loop)), (fiber) => {
      this.follower = fiber;
      this.run.story.listen(({ type, data }) => {
        if (type === "run.started") this.tellBranch(this.start);
        else if (type === "tool.call.completed" && !isReadOnlyTool(data.toolName)) stale.unsafeOpen();
      });
    });
  }

  /** The last look, after the run. */
  get conclude(): Effect.Effect<Changes, Error> {
    return Fiber.interrupt(this.follower ?? Fiber.void).pipe(
      // The Gateway answers with a reading that is already under way, which may be older than the run's last change.
      // This one waits for any such reading, so that the next is new.
      Effect.andThen(readChanges(this.run, this.start)),
      Effect.andThen(this.look),
    );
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

  private tellBranch({ branch, baseRef }: Diff): void {
    if (branch === undefined || branch === this.toldBranch) return;
    this.toldBranch = branch;
    this.run.story.tell("git.branch", present({ branch, baseRef }));
  }

  private get look(): Effect.Effect<Changes, Error> {
    return Effect.gen(this, function* () {
      const changes = yield* readChanges(this.run, this.start);
      const { diff, patch, omittedFiles } = changes;
      if (diff.unavailableReason && !this.start.unavailableReason)
        return yield* Effect.fail(new Error(`The Gateway gives no diff (${diff.unavailableReason}).`));
      this.tellBranch(diff);
      const all = JSON.stringify(changes.files) + patch;
      if (all === this.toldChanges) return changes;
      const files = changes.files.map(({ path, status, additions, deletions }) => ({
        path,
        status,
        additions,
        deletions,
      }));
      this.run.story.tell("git.diff", { files });
      yield* this.collection.add(jsonArtifact("diff", "changes.json", changes.files));
      yield* this.collection.add({
        ...patchArtifact,
        content: patch,
        omittedFiles: omittedFiles.length > 0 ? omittedFiles : undefined,
      });
      this.toldChanges = all;
      return changes;
    });
  }
}

export const patchArtifact = { type: "patch", title: "changes.patch", mimeType: "text/x-diff" } as const;
