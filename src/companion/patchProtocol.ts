// How the SDK gets a worktree's patch from the companion. It has all the work since the worktree was made.

export interface PatchedFile {
  readonly path: string;
  readonly oldPath?: string | undefined;
  readonly status: string;
  readonly additions: number;
  readonly deletions: number;
  readonly binary?: boolean | undefined;
  /** How many `diff --git` sections it has. A file that became a link, or the reverse, has two. */
  readonly sections: number;
}

export interface PatchSummary {
  /** In the order in which the patch has them. */
  readonly files: ReadonlyArray<PatchedFile>;
  /** Repositories inside the worktree, whose files git does not look at. */
  readonly omittedFiles: ReadonlyArray<string>;
  readonly branch?: string | undefined;
  readonly sizeBytes: number;
  /** Names the patch's bytes. */
  readonly digest: string;
  readonly madeAt: number;
  /** It was made at the run's end, and no longer changes. */
  readonly final: boolean;
}

interface RunRef {
  readonly sessionKey: string;
  readonly runId: string;
}

export interface PatchMethods {
  /** Says that a run is about to work in its session's worktree. `started` is false if its first commit is not known. */
  readonly startPatch: (params: RunRef & { readonly isNewWorktree: boolean }) => {
    readonly started: boolean;
  };
  /** The run's final patch, or else the worktree's as it is now. A run that was never started has none. */
  readonly patch: (params: RunRef) => { readonly patch?: PatchSummary | undefined };
  /** As `patch`, and makes that the final one. */
  readonly finishPatch: (params: RunRef) => { readonly patch?: PatchSummary | undefined };
  /** The next few megabytes of a patch, in base64. */
  readonly readPatch: (params: {
    readonly sessionKey: string;
    readonly digest: string;
    readonly offset: number;
  }) => { readonly data: string };
}

/** What serves those methods: git on a Gateway, and the scripted changes on the fake. */
export type Patches = {
  readonly [Name in keyof PatchMethods]: (
    params: Parameters<PatchMethods[Name]>[0],
  ) => Promise<ReturnType<PatchMethods[Name]>>;
};
