import * as Effect from "effect/Effect";
import type { GatewayError } from "../domain/errors.js";
import type { Params, Result } from "../protocol/methods.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import { maskedEdits } from "./maskedEdits.js";

export type Diff = Result<"sessions.diff">;

/** What a run has changed in its checkout. */
export interface Changes {
  readonly branch: string | undefined;
  readonly baseRef?: string | undefined;
  readonly files: Diff["files"];
  readonly patch: string | Uint8Array;
  readonly omittedFiles: ReadonlyArray<string>;
  /** The files in which text has become a mask. */
  readonly maskedFiles: ReadonlyArray<string>;
  /** The Gateway may have left out changes without naming them. */
  readonly overflows?: boolean;
  /** It differs if the changes do, and is empty if there are none. */
  readonly fingerprint: string;
}

/** Reads the changes as they are now. `isLast` says that the run has ended. */
export type ChangeSource = (isLast: boolean) => Effect.Effect<Changes, Error>;

/** What a result must say about its patch. `where` is the place that has all of the work. */
export const warningsOf = (
  { omittedFiles, maskedFiles }: Pick<Changes, "omittedFiles" | "maskedFiles">,
  where?: string,
): ReadonlyArray<string> => [
  ...(omittedFiles.length > 0
    ? [
        `The patch lacks these binary, large or linked files, or nested repositories: ${omittedFiles.join(", ")}.${where ? ` They are in ${where}.` : ""}`,
      ]
    : []),
  ...(maskedFiles.length > 0
    ? [
        `The patch replaces text with a mask such as *** in ${maskedFiles.join(", ")}. The Gateway probably masked that text when the agent read it, so check those lines before you apply the patch.`,
      ]
    : []),
];

/** How many files of each kind the Gateway lists. */
const most = { untracked: 100, tracked: 500 };

export const readDiff = (
  { site, subject }: ActiveRun,
  which: Omit<Params<"sessions.diff">, "sessionKey"> = {},
): Effect.Effect<Diff, GatewayError> =>
  site.connection.call("sessions.diff", { sessionKey: subject.sessionKey, ...which }, { scope: "agent.run" });

const overflows = ({ truncated, files }: Diff): boolean => {
  const untracked = files.filter((file) => file.untracked).length;
  return truncated === true && (untracked >= most.untracked || files.length - untracked >= most.tracked);
};

/** The Gateway decodes a patch as UTF-8, which damages a file in any other encoding. */
const isWhole = ({ patch }: Diff["files"][number]): boolean =>
  patch !== undefined && !patch.includes("\ufffd");

/**
 * The Gateway's diff starts from the main branch, not from where the run did. When the checkout was already ahead
 * of that branch at its `start`, the patch is the run's commits one after another, and then what is uncommitted.
 */
export const changesByGateway =
  (run: ActiveRun, start: Diff): ChangeSource =>
  () =>
    Effect.gen(function* () {
      const diff = yield* readDiff(run);
      if (diff.unavailableReason && !start.unavailableReason)
        return yield* Effect.fail(new Error(`The Gateway gives no diff (${diff.unavailableReason}).`));
      const madeCount = start.aheadCount ? Math.max(0, (diff.aheadCount ?? 0) - start.aheadCount) : 0;
      const made = (diff.commits ?? []).slice(0, madeCount).reverse();
      const parts = start.aheadCount
        ? yield* Effect.all([
            ...made.map(({ sha }) => readDiff(run, { scope: "commit", commit: sha })),
            readDiff(run, { scope: "uncommitted" }),
          ])
        : [diff];
      const steps = parts.flatMap(({ files }) => files);
      const omitted = new Set(steps.filter((file) => !isWhole(file)).map(({ path }) => path));
      // Without one of its steps, a file's later ones would not apply, under any name that it takes.
      for (const { path, oldPath } of steps) if (oldPath && omitted.has(oldPath)) omitted.add(path);
      const byPath = new Map<string, Diff["files"][number]>();
      for (const file of steps) {
        const { additions = 0, deletions = 0, status = file.status } = byPath.get(file.path) ?? {};
        byPath.set(file.path, {
          ...file,
          status: file.status === "modified" ? status : file.status,
          additions: additions + file.additions,
          deletions: deletions + file.deletions,
        });
      }
      const files = [...byPath.values()];
      const patch = steps.flatMap(({ path, patch }) => (omitted.has(path) ? [] : patch)).join("");
      return {
        branch: diff.branch,
        baseRef: diff.baseRef,
        files,
        patch,
        omittedFiles: [...omitted],
        maskedFiles: maskedEdits(patch),
        overflows: made.length < madeCount || parts.some(overflows),
        fingerprint: files.length > 0 ? JSON.stringify(files) + patch : "",
      };
    });
