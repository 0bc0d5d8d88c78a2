import * as Effect from "effect/Effect";
import type * as Stream from "effect/Stream";
import type { ArtifactSummary } from "../domain/Artifact.js";
import type { GatewayError, NotFound } from "../domain/errors.js";
import { decodeInput, Name } from "../domain/input.js";
import type { RunRef } from "../domain/RunResult.js";
import type { ConnectionService } from "../gateway/Connection.js";
import {
  type ArtifactUrl,
  artifactUrl,
  type DownloadError,
  downloadArtifact,
  getArtifact,
  listArtifacts,
  streamArtifact,
} from "../runs/artifacts.js";
import type { Engine } from "../runs/Engine.js";

/** An artifact, with all of its bytes. */
export interface ArtifactDownload {
  readonly artifact: ArtifactSummary;
  readonly bytes: Uint8Array;
}

/** Something that a run made. Its calls need `artifacts.read`. */
export interface Artifact extends ArtifactSummary {
  download(): Effect.Effect<ArtifactDownload, DownloadError>;
  /** Its bytes, without holding them all. */
  stream(): Stream.Stream<Uint8Array, DownloadError>;
  /** A short-lived link that needs no credential. */
  url(): Effect.Effect<ArtifactUrl, DownloadError>;
}

/** The artifacts of one run. */
export interface RunArtifacts {
  list(): Effect.Effect<ReadonlyArray<Artifact>, GatewayError>;
  get(artifactId: string): Effect.Effect<Artifact, GatewayError | NotFound>;
}

const artifactHandle = (connection: ConnectionService, ref: RunRef, artifact: ArtifactSummary): Artifact => ({
  ...artifact,
  download: () =>
    Effect.map(downloadArtifact(connection, ref, artifact.id), (bytes) => ({ artifact, bytes })),
  stream: () => streamArtifact(connection, ref, artifact.id),
  url: () => artifactUrl(connection, ref, artifact.id),
});

export const runArtifacts = (
  connection: ConnectionService,
  _engine: Engine["Type"],
  ref: RunRef,
): RunArtifacts => ({
  list: () =>
    Effect.map(listArtifacts(connection, ref), (all) =>
      all.map((one) => artifactHandle(connection, ref, one)),
    ),
  get: (artifactId) =>
    decodeInput(
      Name,
      "artifactId",
    )(artifactId).pipe(
      Effect.flatMap((id) => getArtifact(connection, ref, id)),
      Effect.map((one) => artifactHandle(connection, ref, one)),
    ),
});
