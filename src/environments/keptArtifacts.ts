import * as Effect from "effect/Effect";
import type { ArtifactSummary } from "../domain/Artifact.js";
import type { GatewayError } from "../domain/errors.js";
import type { RunRef } from "../domain/RunResult.js";
import { present } from "../domain/values.js";
import type { ConnectionService } from "../gateway/Connection.js";
import { callCompanion } from "../resources/companion.js";
import { collectedId } from "./Collection.js";
import { downloadPatch, listChanges } from "./fullPatch.js";
import { diffArtifact, patchArtifact } from "./GitWatch.js";

const scope = "artifacts.read";

interface KeptArtifact {
  readonly summary: ArtifactSummary;
  readonly read: Effect.Effect<Uint8Array, GatewayError>;
}

/** A run's list of changes and its patch, from the companion, for a client that did not collect them itself. */
export const keptArtifacts = Effect.fnUntraced(function* (
  connection: ConnectionService,
  { runId, sessionKey }: RunRef,
): Effect.fn.Return<ReadonlyArray<KeptArtifact>, GatewayError> {
  const { patch } = yield* callCompanion(connection, "patch", { runId, sessionKey }, scope);
  if (patch === undefined || patch.files.length + patch.omittedFiles.length === 0) return [];
  const about = ({
    type,
    title,
    mimeType,
  }: Omit<ReturnType<typeof diffArtifact>, "content">): ArtifactSummary =>
    present({
      id: collectedId(runId, { type, title }),
      type,
      title,
      mimeType,
      runId,
      createdAt: new Date(patch.madeAt).toISOString(),
    });
  const read = downloadPatch(connection, sessionKey, patch, scope);
  const omittedFiles = patch.omittedFiles.length > 0 ? patch.omittedFiles : undefined;
  return [
    {
      summary: about(diffArtifact([])),
      read: Effect.map(read, (bytes) => {
        const { content } = diffArtifact(listChanges(patch, new TextDecoder().decode(bytes)));
        return new TextEncoder().encode(content as string);
      }),
    },
    { summary: present({ ...about(patchArtifact), sizeBytes: patch.sizeBytes, omittedFiles }), read },
  ];
});
