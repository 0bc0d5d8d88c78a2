// Git's own patch of a worktree, which the companion makes and keeps.
import * as Effect from "effect/Effect";
import type { PatchSummary } from "../companion/patchProtocol.js";
import type { AppScope } from "../domain/AppScope.js";
import type { GatewayError } from "../domain/errors.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { callCompanion } from "../resources/companion.js";
import type { ActiveRun } from "../runs/ActiveRun.js";
import type { ChangeSource, Changes, Diff } from "./changes.js";
import { maskedEdits } from "./maskedEdits.js";

/** The list of changes has a file's own patch up to this length, as the Gateway's has. */
const mostListedChars = 100_000;

/** Has the companion follow the run's worktree, and tells whether it does. */
export const startFullPatch = (
  { site, ref }: ActiveRun,
  isNewWorktree: boolean,
): Effect.Effect<boolean, GatewayError> =>
  Effect.gen(function* () {
    if (!(yield* site.capabilities("agent.run")).companion) return false;
    return (yield* callCompanion(site.connection, "startPatch", { ...ref, isNewWorktree }, "agent.run"))
      .started;
  });

export const downloadPatch = Effect.fnUntraced(function* (
  connection: ConnectionService,
  sessionKey: string,
  { digest, sizeBytes }: PatchSummary,
  scope: AppScope,
): Effect.fn.Return<Uint8Array, GatewayError> {
  const bytes = new Uint8Array(sizeBytes);
  for (let offset = 0; offset < sizeBytes; ) {
    const piece = atob(
      (yield* callCompanion(connection, "readPatch", { sessionKey, digest, offset }, scope)).data,
    );
    if (piece === "") return yield* Effect.dieMessage("The companion's patch is shorter than it said.");
    for (let at = 0; at < piece.length; at++) bytes[offset++] = piece.charCodeAt(at);
  }
  return bytes;
});

/** The changed files in the form in which the Gateway lists them. */
export const listChanges = ({ files }: PatchSummary, patch: string): Diff["files"] => {
  const parts = patch.split(/(?<=\n)(?=diff --git )/).reverse();
  return files.map(({ sections, ...file }) => {
    const own = parts.splice(-sections).reverse().join("");
    const truncated = own.length > mostListedChars || undefined;
    return present({ ...file, truncated, patch: file.binary || truncated ? undefined : own });
  });
};

/** A patch that has not changed is not downloaded again, and one over `maxBytes` is not downloaded at all. */
export const changesByCompanion = (
  { site: { connection }, ref }: ActiveRun,
  maxBytes: number,
): ChangeSource => {
  let last: Changes | undefined;
  return Effect.fnUntraced(function* (isLast) {
    const { patch: summary } = yield* callCompanion(
      connection,
      isLast ? "finishPatch" : "patch",
      ref,
      "agent.run",
    );
    if (summary === undefined) return yield* Effect.fail(new Error("The worktree is gone."));
    const { branch, files, omittedFiles, digest, sizeBytes } = summary;
    if (sizeBytes > maxBytes)
      return yield* Effect.fail(
        new Error(`The patch (${sizeBytes} bytes) does not fit. Raise retention.maxArtifactBytes.`),
      );
    const fingerprint = files.length + omittedFiles.length > 0 ? digest + omittedFiles.join() : "";
    if (last?.fingerprint === fingerprint) return { ...last, branch };
    const patch = yield* downloadPatch(connection, ref.sessionKey, summary, "agent.run");
    const text = new TextDecoder().decode(patch);
    last = {
      branch,
      files: listChanges(summary, text),
      patch,
      omittedFiles,
      maskedFiles: maskedEdits(text),
      fingerprint,
    };
    return last;
  });
};
